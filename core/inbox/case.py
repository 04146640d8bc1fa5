"""Gathers what triage may know about a request."""

import re
from dataclasses import replace

from core.channels import channel_settings
from core.chat.events import Quote
from core.desk import Desk
from core.inbox.items import Said, author_of, parts_of, said_in, thread_of
from core.inbox.outcomes import current_mission
from core.inbox.triage_prompt import Case
from core.inbox.voice import transcripts
from core.missions.account import account_for
from core.missions.brief import brief_of
from core.missions.revising import latest_text
from core.missions.starting import crews_for
from core.missions.status import recent_missions, status_words
from core.people.identity import Actor
from core.schedules.requests import schedule_context
from core.wording import excerpt, moment
from storage.tables.chat import InboxItem
from storage.transaction import Transaction

_RECENT_MISSIONS = 5
_QUESTION = re.compile(r"[?？؟]|\b(why|how|where|what|which|who|explain)\b", re.IGNORECASE)


def case_of(desk: Desk, tx: Transaction, item: InboxItem) -> Case:
    actor, thread = author_of(desk, tx, item), thread_of(item)
    parts = parts_of(tx, tx.inbox.need(item.id))
    said = [_with_speech(tx, part) for part in parts]
    lines = [line for s in said for line in (s.text, s.question and f"(You asked: {s.question})")]
    now = tx.now.astimezone(actor.person.timezone or desk.zone)
    setting = f"It is {now:%A, %Y-%m-%d %H:%M}. {actor.person.name} writes " + (
        "to the assistant."
        if item.addressed
        else "in a shared channel without naming the assistant. Unless this is clearly a task "
        "for a crew, ignore it."
    )
    changes = ("request.received", "request.edited", "request.deleted", "request.retried")
    schedule = tuple(schedule_context(desk, tx, actor))
    return Case(
        text="\n".join(s.text for s in said if s.text),
        exchange="\n".join(filter(None, lines)),
        quotes=tuple(dict.fromkeys(quote for s in said for quote in s.quotes)),
        files=tuple(f.name for part in parts for f in tx.files.all(log=part.id, attached=True)),
        crews=crews_for(desk, tx, thread.address),
        instructions=channel_settings(desk, tx, thread.address).instructions,
        setting=setting,
        context=() if item.crew else (*schedule, *_context(desk, tx, actor, item, said[-1].text)),
        about_schedule=item.addressed and bool(schedule),
        version=tx.events.count(log=item.id, kind=changes),
    )


def _with_speech(tx: Transaction, item: InboxItem) -> Said:
    said = said_in(tx, item)
    return replace(said, text="\n".join(filter(None, [said.text, *transcripts(tx, item)])))


def _context(
    desk: Desk, tx: Transaction, actor: Actor, item: InboxItem, text: str
) -> tuple[Quote, ...]:
    quotes = []
    rows = [
        f"{m.id} · {moment(m.created_at, desk.zone)} · {m.crew} · {status_words(m)} · "
        + excerpt(brief_of(tx, m).objective, 100)
        for m in recent_missions(desk, tx, actor, _RECENT_MISSIONS)
    ]
    if rows:
        quotes.append(Quote("recent missions here", "\n".join(rows)))
    mission = current_mission(desk, tx, actor, item)
    if mission and (result := latest_text(tx, mission)):
        quotes.append(Quote(f"draft or result of the current mission, {mission.id}", result[:1200]))
    # The record is long, and only a question needs it.
    if mission and _QUESTION.search(text):
        account = account_for(tx, actor, mission)
        quotes.append(Quote(f"the record of mission {mission.id}", account))
    return tuple(quotes)
