"""Gathers what triage may know about a request, with what was said earlier in its conversation."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

from core.base.audit import record
from core.base.masking import Contacts
from core.base.omissions import Omission
from core.base.urls import stands_in, urls_in
from core.base.wording import excerpt, moment
from core.contracts.channels import channel_settings
from core.contracts.context import AppContext, Attempt
from core.contracts.crew import Crew
from core.contracts.events import Quote
from core.engine.offline_extraction import find_clues
from core.inbox.revision_notes import revision_meant
from core.inbox.voice import transcripts
from core.missions.start import crews_for
from core.missions.summary import latest_text_for, summary_for
from core.models.conversation import half_context, summarise, tell_of
from core.outbox.queue import thread_of
from core.people.identity import Actor
from core.records.content import brief_of
from core.records.status import status_words
from core.records.threads import (
    MessageBody,
    author_of,
    body_of,
    current_mission,
    missions_in,
    parts_of,
    recent_missions,
)
from core.schedules.requests import schedule_context
from storage.rows import AtLeast
from storage.statuses import InboxStatus
from storage.tables.chat import InboxItem
from storage.transaction import Erased, Transaction

_RECENT_MISSIONS = 5
_QUESTION = re.compile(r"[?？؟]|\b(why|how|where|what|which|who|explain)\b", re.IGNORECASE)

REPLIED, _SUMMARISED = "request.answered", "conversation.summarised"
# At the top level of a direct chat there is no thread to tell conversations apart.
_SAME_CONVERSATION = timedelta(minutes=15)
_MOST_EXCHANGES = 200
_MOST_CHARACTERS = 24_000


@dataclass(frozen=True, kw_only=True)
class TriageContext:
    """Everything that triage may know about one request."""

    text: str
    """The person's own words."""
    exchange: str
    """The same, with the questions that the bot asked in between."""
    quotes: tuple[Quote, ...]
    files: tuple[str, ...]
    crews: Mapping[str, Crew]
    instructions: str
    setting: str
    background: tuple[Quote, ...]
    """The thread's schedule, the recent missions here, and the current one's result."""
    about_schedule: bool
    in_mission_thread: bool
    version: int
    """Rises whenever the request changes, so that an answer to an older form is not reused."""
    revision: str = ""
    """The revision that it is a note on, if it answers the question of Request changes."""
    history: tuple[Quote, ...] = ()


def triage_context(ctx: AppContext, tx: Transaction, item: InboxItem) -> TriageContext:
    actor, thread = author_of(ctx, tx, item), thread_of(item)
    parts = parts_of(tx, tx.inbox.need(item.id))
    said = [_with_speech(tx, part) for part in parts]
    lines = [line for s in said for line in (s.text, s.question and f"(You asked: {s.question})")]
    now = tx.now.astimezone(actor.person.timezone or ctx.settings.zone)
    setting = f"It is {now:%A, %Y-%m-%d %H:%M}. {actor.person.name} writes " + (
        "to the assistant."
        if item.addressed
        else "in a shared channel without naming the assistant. Unless this is clearly a task "
        "for a crew, ignore it."
    )
    changes = ("request.received", "request.edited", "request.deleted", "request.retried")
    schedule = tuple(schedule_context(ctx, tx, actor))
    return TriageContext(
        text="\n".join(s.text for s in said if s.text),
        exchange="\n".join(filter(None, lines)),
        quotes=tuple(dict.fromkeys(quote for s in said for quote in s.quotes)),
        files=tuple(f.name for part in parts for f in tx.files.all(log=part.id, attached=True)),
        crews=crews_for(ctx, tx, thread.address),
        instructions=channel_settings(ctx, tx, thread.address).instructions,
        setting=setting,
        background=()
        if item.crew or item.confirm
        else (*schedule, *_mission_quotes(ctx, tx, actor, item, said[-1].text)),
        about_schedule=item.addressed and bool(schedule),
        in_mission_thread=item.root != item.message and bool(missions_in(tx, thread)),
        version=tx.events.count(log=item.id, kind=changes),
        revision=revision_meant(tx, item),
    )


def _with_speech(tx: Transaction, item: InboxItem) -> MessageBody:
    said = body_of(tx, item)
    return replace(said, text="\n".join(filter(None, [said.text, *transcripts(tx, item)])))


def _mission_quotes(
    ctx: AppContext, tx: Transaction, actor: Actor, item: InboxItem, text: str
) -> tuple[Quote, ...]:
    quotes = []
    rows = [
        f"{m.id} · {moment(m.created_at, ctx.settings.zone)} · {m.crew} · {status_words(m)} · "
        + excerpt(brief_of(tx, m).objective, 100)
        for m in recent_missions(ctx, tx, actor, _RECENT_MISSIONS)
    ]
    if rows:
        quotes.append(Quote("recent missions here", "\n".join(rows)))
    mission = current_mission(ctx, tx, actor, item)
    if mission and (result := latest_text_for(tx, actor, mission)):
        quotes.append(Quote(f"draft or result of the current mission, {mission.id}", result))
    # The record is long, and only a question needs it.
    if mission and _QUESTION.search(text):
        account = summary_for(tx, actor, mission)
        quotes.append(Quote(f"the record of mission {mission.id}", account))
    return tuple(quotes)


@dataclass(frozen=True)
class _Exchange:
    item: str
    text: str
    gap: bool = False


def sources_that_echo_us(tx: Transaction, item: InboxItem, quotes: Sequence[Quote]) -> list[str]:
    """A thread's history holds our own replies, and so any URL that a model made up for one."""
    if not quotes:
        return []
    written, replies = [], []
    for old in tx.inbox.all("-received_at", _MOST_EXCHANGES, room=item.room, root=item.root):
        with suppress(Erased):
            written.append(body_of(tx, old).text)
            for event in tx.events.all(log=old.id, kind=REPLIED):
                replies.append(tx.load_json(event.blob)["text"])
    made_up = [
        url
        for reply in replies
        for url in (*urls_in(reply), *find_clues(reply, tx.now.date())["sites"])
        if not stands_in(url, written)
    ]
    return [q.source for q in quotes if any(stands_in(url, [q.text]) for url in made_up)]


def _earlier(ctx: AppContext, tx: Transaction, item: InboxItem) -> list[_Exchange]:
    """Oldest first. A summary stands for its own exchange and all before it."""
    if item.root != item.message:
        where: dict[str, object] = {"root": item.root}
    elif item.direct and not item.confirm:
        where = {"received_at": AtLeast(item.received_at - _SAME_CONVERSATION)}
    else:
        return []
    items = tx.inbox.all("-received_at", _MOST_EXCHANGES, room=item.room, **where)
    handled = {
        old.id: old for old in items if old.status == InboxStatus.HANDLED and not old.erased_at
    }
    events = tx.events.all(log=tuple(handled), kind=(REPLIED, _SUMMARISED))
    noted = {(event.log, event.kind): event.blob for event in events}
    answered = [old for old in handled.values() if (old.id, REPLIED) in noted]
    kept = tx.load_all([*noted.values(), *(old.content for old in answered)])
    names = {row.id: row.name for row in tx.people.all(id=tuple({old.person for old in answered}))}
    exchanges = []
    for old in answered:
        summary, reply = noted.get((old.id, _SUMMARISED)), noted[old.id, REPLIED]
        if not all(blob in kept for blob in (old.content, reply, summary) if blob):
            continue
        if summary:
            text = json.loads(kept[summary])["text"]
            exchanges.append(_Exchange(old.id, f"In short, up to here: {text}"))
            break
        asked, answer = (json.loads(kept[blob])["text"] for blob in (old.content, reply))
        exchanges.append(_Exchange(old.id, f"{names[old.person]}: {asked}\nYou: {answer}"))
    else:
        if exchanges and len(items) == _MOST_EXCHANGES:
            exchanges.append(_Exchange(items[-1].id, "[Older messages are not shown.]", gap=True))
    return exchanges[::-1]


async def with_history(attempt: Attempt, item: InboxItem, context: TriageContext) -> TriageContext:
    ctx = attempt.ctx
    exchanges = await ctx.read(_earlier, item)
    texts = [exchange.text for exchange in exchanges]
    room = min(half_context(ctx, "triage"), _MOST_CHARACTERS)
    too_long = sum(map(len, texts)) > room
    if too_long or any(exchange.gap for exchange in exchanges):
        await tell_of(attempt, Omission.OLDER_CONVERSATION)
    if too_long:
        cut = next(at for at in range(1, len(texts) + 1) if sum(map(len, texts[at:])) <= room // 3)
        contacts = Contacts()
        older = [contacts.hide(t) if ctx.settings.privacy.mask_contacts else t for t in texts[:cut]]
        summary = contacts.restore(
            await summarise(attempt, f"summary/{context.version}", "triage", older)
        )
        last = exchanges[cut - 1].item
        await attempt.write(lambda _, tx: record(tx, last, _SUMMARISED, {"text": summary}))
        texts = [f"In short, up to here: {summary}", *texts[cut:]]
    return replace(
        context, history=(Quote("the conversation so far", "\n\n".join(texts)),) if texts else ()
    )
