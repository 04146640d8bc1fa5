"""Schedules that are asked for in plain words. The person's own words outrank the model's."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime

from core.base.codec import Json
from core.base.errors import Refusal
from core.contracts.context import AppContext
from core.contracts.events import Quote
from core.missions.start import crews_for
from core.outbox.queue import thread_of
from core.people.identity import Actor
from core.records.threads import body_of, parts_of
from core.schedules.cards import timing
from core.schedules.lookup import schedule_meant, when_of
from core.schedules.proposals import propose_change, propose_schedule
from core.schedules.request_parser import (
    ScheduleEdit,
    ScheduleRequest,
    asks_for_silence,
    new_addresses,
    split_timing,
    take_addresses,
    take_crew,
    take_input,
    with_links,
)
from core.schedules.when import Unreadable, is_change
from storage.tables.chat import InboxItem
from storage.transaction import Transaction

EXAMPLE = "schedule every weekday at 7:30: a briefing on https://example.com/feed"
COMMAND = re.compile(r"\s*+/?schedule\s++([^\n]+?):\s++(.+)", re.IGNORECASE | re.DOTALL)
_CHANGE = re.compile(
    r"\b(?:(?:move|change|shift|push|make) (?:it|this|that|the (?:schedule|time))|reschedule"
    r"|instead|(?:minutes?|hours?|days?|bit) (?:earlier|later))\b",
    re.IGNORECASE,
)


def names_a_time(ctx: AppContext, text: str) -> bool:
    words = parse_request(ctx, "", text).task
    return split_timing(words, ctx.settings.team_zone, datetime.now(UTC)) is not None


def parse_request(ctx: AppContext, when: str, text: str) -> ScheduleRequest:
    """Addresses and input may stand with the timing or with the task."""
    when, first = take_addresses(when, ctx.settings.platforms)
    task, more = take_addresses(text, ctx.settings.platforms)
    (when, early), (task, late) = take_input(when), take_input(task)
    task, crew = take_crew(task, [*ctx.services.crews.all(), *ctx.services.crews.problems()])
    return ScheduleRequest(
        when=when,
        task=task,
        crew=crew,
        addresses=(*first, *more),
        input_from=early or late,
        quiet=asks_for_silence(text),
    )


def quotes_in(tx: Transaction, item: InboxItem) -> tuple[Quote, ...]:
    said = [body_of(tx, part) for part in parts_of(tx, tx.inbox.need(item.id))]
    if any(part.attachments for part in said) or tx.files.count(log=item.id, attached=True):
        raise Refusal("A schedule cannot keep attached files. Give a link, or paste the text.")
    return tuple(dict.fromkeys(quote for part in said for quote in part.quotes))


def schedule_context(ctx: AppContext, tx: Transaction, actor: Actor) -> Iterable[Quote]:
    if schedule := schedule_meant(tx, actor):
        about = f"{timing(when_of(schedule))} · {schedule.crew} · {schedule.text}"
        yield Quote("this thread's schedule", about)


def change_from_message(
    ctx: AppContext, tx: Transaction, actor: Actor, item: InboxItem, text: str
) -> bool:
    """Whether this gave a schedule a new timing or place to confirm. Refuses what cannot be."""
    schedule = schedule_meant(tx, actor)
    if schedule is None:
        return False
    if addresses := new_addresses(text, ctx.settings.platforms):
        edit = ScheduleEdit(addresses=addresses)
    elif is_change(text):
        edit = ScheduleEdit(when=text)
    else:
        return False
    propose_change(ctx, tx, actor, thread_of(item), schedule, edit)
    return True


def schedule_from_triage(
    ctx: AppContext, tx: Transaction, actor: Actor, item: InboxItem, text: str, answer: Json
) -> None:
    if change_from_message(ctx, tx, actor, item, text):
        return
    thread, proposal = thread_of(item), _proposal_in(answer)
    request = _from_own_words(ctx, tx, actor, text)
    if not request.when:
        existing = schedule_meant(tx, actor)
        same_task = existing and proposal.task in ("", existing.text)
        if existing and proposal.when and (same_task or _CHANGE.search(text)):
            propose_change(ctx, tx, actor, thread, existing, ScheduleEdit(when=proposal.when))
            return
        task = take_addresses(proposal.task, ctx.settings.platforms)[0] or request.task
        request = replace(request, task=with_links(task, text))
    offered = proposal.crew if proposal.crew in crews_for(ctx, tx, thread.address) else ""
    request = replace(
        request,
        crew=request.crew or offered,
        quiet=request.quiet or proposal.quiet,
        quotes=quotes_in(tx, item),
    )
    refusal = Refusal(f"I could not tell when to run that. Try `{EXAMPLE}`.")
    for phrase in filter(None, (request.when, proposal.when)):
        try:
            with tx.savepoint():
                propose_schedule(ctx, tx, actor, thread, replace(request, when=phrase))
        except Unreadable as unread:
            refusal = unread if phrase == request.when else refusal
        else:
            return
    raise refusal


def _from_own_words(ctx: AppContext, tx: Transaction, actor: Actor, text: str) -> ScheduleRequest:
    if command := COMMAND.fullmatch(text):
        return parse_request(ctx, command[1], command[2])
    request = parse_request(ctx, "", text)
    parts = split_timing(request.task, actor.person.timezone or ctx.settings.team_zone, tx.now)
    if parts is None:
        return request
    rest = parse_request(ctx, *parts)
    return replace(request, when=rest.when, task=rest.task, crew=request.crew or rest.crew)


def _proposal_in(answer: Json) -> ScheduleRequest:
    """Whatever is usable in the model's answer, of which only the intent has been checked."""

    def field(holder: object, name: str) -> object:
        return holder.get(name) if isinstance(holder, dict) else None

    def words(holder: object, name: str) -> str:
        value = field(holder, name)
        return value.strip() if isinstance(value, str) else ""

    requests, schedule = answer.get("requests"), answer.get("schedule")
    listed = requests if isinstance(requests, list) else []
    return ScheduleRequest(
        when=words(schedule, "when") or words(schedule, "cron"),
        task="\n".join(filter(None, (words(task, "objective") for task in listed))),
        crew=words(listed[0], "crew") if listed else "",
        quiet=field(schedule, "quiet") is True,
    )
