"""Schedules that are asked for in plain words. The person's own words outrank the model's."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime

from core.chat.events import Quote
from core.desk import Desk
from core.errors import Refusal
from core.inbox.items import parts_of, said_in, thread_of
from core.missions.starting import crews_for
from core.models.contract import Json
from core.people.identity import Actor
from core.schedules.cards import timing
from core.schedules.finding import schedule_meant, when_of
from core.schedules.proposing import propose_change, propose_schedule
from core.schedules.when import Unreadable, is_change
from core.schedules.wishes import (
    Wish,
    asks_for_silence,
    split_timing,
    take_addresses,
    take_crew,
    take_input,
    with_links,
)
from storage.tables.chat import InboxItem
from storage.transaction import Transaction

EXAMPLE = "schedule every weekday at 7:30: a briefing on https://example.com/feed"
_COMMAND = re.compile(r"\s*/?schedule\s+([^\n]+?):\s+(.+)", re.IGNORECASE | re.DOTALL)
_CHANGE = re.compile(
    r"\b(?:(?:move|change|shift|push|make) (?:it|this|that|the (?:schedule|time))|reschedule"
    r"|instead|(?:minutes?|hours?|days?|bit) (?:earlier|later))\b",
    re.IGNORECASE,
)


def names_a_time(desk: Desk, text: str) -> bool:
    words = read_wish(desk, "", text).task
    return split_timing(words, desk.timezone, datetime.now(UTC)) is not None


def read_wish(desk: Desk, when: str, text: str) -> Wish:
    """Addresses and input may stand with the timing or with the task."""
    when, first = take_addresses(when, desk.platforms)
    task, more = take_addresses(text, desk.platforms)
    (when, early), (task, late) = take_input(when), take_input(task)
    task, crew = take_crew(task, [*desk.crews.all(), *desk.crews.problems()])
    return Wish(
        when=when,
        task=task,
        crew=crew,
        addresses=(*first, *more),
        input_from=early or late,
        quiet=asks_for_silence(text),
    )


def quotes_in(tx: Transaction, item: InboxItem) -> tuple[Quote, ...]:
    said = [said_in(tx, part) for part in parts_of(tx, tx.inbox.need(item.id))]
    if any(part.attachments for part in said) or tx.files.count(log=item.id, attached=True):
        raise Refusal("A schedule cannot keep attached files. Give a link, or paste the text.")
    return tuple(dict.fromkeys(quote for part in said for quote in part.quotes))


def schedule_context(desk: Desk, tx: Transaction, actor: Actor) -> Iterable[Quote]:
    if schedule := schedule_meant(tx, actor):
        about = f"{timing(when_of(schedule))} · {schedule.crew} · {schedule.text[:500]}"
        yield Quote("this thread's schedule", about)


def change_from_message(
    desk: Desk, tx: Transaction, actor: Actor, item: InboxItem, text: str
) -> bool:
    """Whether this gave a schedule a new timing to confirm. Refuses one that cannot be."""
    schedule = schedule_meant(tx, actor)
    if schedule is None or not is_change(text):
        return False
    propose_change(desk, tx, actor, thread_of(item), schedule, text)
    return True


def schedule_from_triage(
    desk: Desk, tx: Transaction, actor: Actor, item: InboxItem, text: str, answer: Json
) -> None:
    if change_from_message(desk, tx, actor, item, text):
        return
    thread, proposal = thread_of(item), _proposal_in(answer)
    wish = _own_wish(desk, tx, actor, text)
    if not wish.when:
        existing = schedule_meant(tx, actor)
        same_task = existing and proposal.task in ("", existing.text)
        if existing and proposal.when and (same_task or _CHANGE.search(text)):
            propose_change(desk, tx, actor, thread, existing, proposal.when)
            return
        task = take_addresses(proposal.task, desk.platforms)[0] or wish.task
        wish = replace(wish, task=with_links(task, text))
    offered = proposal.crew if proposal.crew in crews_for(desk, tx, thread.address) else ""
    wish = replace(
        wish,
        crew=wish.crew or offered,
        quiet=wish.quiet or proposal.quiet,
        quotes=quotes_in(tx, item),
    )
    refusal = Refusal(f"I could not tell when to run that. Try `{EXAMPLE}`.")
    for phrase in filter(None, (wish.when, proposal.when)):
        try:
            with tx.savepoint():
                propose_schedule(desk, tx, actor, thread, replace(wish, when=phrase))
        except Unreadable as unread:
            refusal = unread if phrase == wish.when else refusal
        else:
            return
    raise refusal


def _own_wish(desk: Desk, tx: Transaction, actor: Actor, text: str) -> Wish:
    if command := _COMMAND.fullmatch(text):
        return read_wish(desk, command[1], command[2])
    wish = read_wish(desk, "", text)
    parts = split_timing(wish.task, actor.person.timezone or desk.timezone, tx.now)
    if parts is None:
        return wish
    rest = read_wish(desk, *parts)
    return replace(wish, when=rest.when, task=rest.task, crew=wish.crew or rest.crew)


def _proposal_in(answer: Json) -> Wish:
    """Whatever is usable in the model's answer, of which only the intent has been checked."""

    def field(holder: object, name: str) -> object:
        return holder.get(name) if isinstance(holder, dict) else None

    def words(holder: object, name: str) -> str:
        value = field(holder, name)
        return value.strip() if isinstance(value, str) else ""

    requests, schedule = answer.get("requests"), answer.get("schedule")
    listed = requests if isinstance(requests, list) else []
    return Wish(
        when=words(schedule, "when") or words(schedule, "cron"),
        task="\n".join(filter(None, (words(request, "objective") for request in listed))),
        crew=words(listed[0], "crew") if listed else "",
        quiet=field(schedule, "quiet") is True,
    )
