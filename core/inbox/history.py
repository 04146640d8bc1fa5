"""What was said earlier in a conversation, so that "and the second one?" can be understood."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

from core.attempt import Attempt
from core.audit import record
from core.chat.events import Quote
from core.desk import Desk
from core.inbox.items import said_in
from core.inbox.triage_prompt import Case
from core.masking import Contacts
from core.missions.clues import find_clues
from core.models.summaries import half_context, summarise
from core.tools.provenance import stands_in, urls_in
from storage.rows import AtLeast
from storage.statuses import InboxStatus
from storage.tables.chat import InboxItem
from storage.transaction import Erased, Transaction

_REPLIED, _SUMMARISED = "request.answered", "conversation.summarised"
# At the top level of a direct chat there is no thread to tell conversations apart.
_SAME_CONVERSATION = timedelta(minutes=15)
_MOST_EXCHANGES = 200
_MOST_CHARACTERS = 24_000


@dataclass(frozen=True)
class _Exchange:
    item: str
    text: str


def note_reply(tx: Transaction, item: InboxItem, reply: str) -> None:
    record(tx, item.id, _REPLIED, {"text": reply}, seen=True)


def sources_that_echo_us(tx: Transaction, item: InboxItem, quotes: Sequence[Quote]) -> list[str]:
    """A thread's history holds our own replies, and so any URL that a model made up for one."""
    if not quotes:
        return []
    written, replies = [], []
    for old in tx.inbox.all("-received_at", _MOST_EXCHANGES, room=item.room, root=item.root):
        with suppress(Erased):
            written.append(said_in(tx, old).text)
            for event in tx.events.all(log=old.id, kind=_REPLIED):
                replies.append(tx.load_json(event.blob)["text"])
    made_up = [
        url
        for reply in replies
        for url in (*urls_in(reply), *find_clues(reply, tx.now.date())["sites"])
        if not stands_in(url, written)
    ]
    return [q.source for q in quotes if any(stands_in(url, [q.text]) for url in made_up)]


def _earlier(desk: Desk, tx: Transaction, item: InboxItem) -> list[_Exchange]:
    """Oldest first. A summary stands for its own exchange and all before it."""
    if item.root != item.message:
        where: dict[str, object] = {"root": item.root}
    elif item.direct:
        where = {"received_at": AtLeast(item.received_at - _SAME_CONVERSATION)}
    else:
        return []
    items = tx.inbox.all("-received_at", _MOST_EXCHANGES, room=item.room, **where)
    handled = {
        old.id: old for old in items if old.status == InboxStatus.HANDLED and not old.erased_at
    }
    events = tx.events.all(log=tuple(handled), kind=(_REPLIED, _SUMMARISED))
    noted = {(event.log, event.kind): event.blob for event in events}
    answered = [old for old in handled.values() if (old.id, _REPLIED) in noted]
    kept = tx.load_all([*noted.values(), *(old.content for old in answered)])
    names = {row.id: row.name for row in tx.people.all(id=tuple({old.person for old in answered}))}
    exchanges = []
    for old in answered:
        summary, reply = noted.get((old.id, _SUMMARISED)), noted[old.id, _REPLIED]
        if not all(blob in kept for blob in (old.content, reply, summary) if blob):
            continue
        if summary:
            text = json.loads(kept[summary])["text"]
            exchanges.append(_Exchange(old.id, f"In short, up to here: {text}"))
            break
        asked, answer = (json.loads(kept[blob])["text"] for blob in (old.content, reply))
        exchanges.append(_Exchange(old.id, f"{names[old.person]}: {asked}\nYou: {answer}"))
    return exchanges[::-1]


async def with_history(attempt: Attempt, item: InboxItem, case: Case) -> Case:
    desk = attempt.desk
    exchanges = await desk.read(_earlier, item)
    texts = [exchange.text for exchange in exchanges]
    room = min(half_context(desk, "triage"), _MOST_CHARACTERS)
    if sum(map(len, texts)) > room:
        cut = next(at for at in range(1, len(texts) + 1) if sum(map(len, texts[at:])) <= room // 3)
        contacts = Contacts()
        older = [contacts.hide(t) if desk.rules.privacy.mask_contacts else t for t in texts[:cut]]
        summary = contacts.restore(
            await summarise(attempt, f"summary/{case.version}", "triage", older)
        )
        await attempt.write(_keep_summary, exchanges[cut - 1].item, summary)
        texts = [f"In short, up to here: {summary}", *texts[cut:]]
    return replace(
        case, history=(Quote("the conversation so far", "\n\n".join(texts)),) if texts else ()
    )


def _keep_summary(desk: Desk, tx: Transaction, item_id: str, summary: str) -> None:
    record(tx, item_id, _SUMMARISED, {"text": summary})
