"""From a wish to a schedule: code checks it, and the person confirms what was understood."""

import json
from dataclasses import replace
from datetime import timedelta

from core.channels import current_address
from core.chat.addresses import Address, Thread
from core.desk import Desk
from core.errors import Refusal
from core.ids import short_id
from core.inbox.questions import FORM, ask
from core.missions.starting import crews_for, find_crew
from core.outbox.queue import direct_threads, settle_cards, still_read
from core.people.identity import Actor, remember_person, require_member
from core.schedules.addresses import read_address
from core.schedules.cards import post_card
from core.schedules.clock import wind
from core.schedules.finding import (
    KEPT,
    find_schedule,
    managed_schedule,
    require_manager,
    subject_of,
    when_of,
)
from core.schedules.managing import announce
from core.schedules.runs import check_runnable
from core.schedules.when import (
    When,
    ZoneNeeded,
    change_when,
    next_after,
    parse_when,
    read_zone,
    shortest_gap,
)
from core.schedules.wishes import HERE, Wish, asks_for_silence, crew_by_keywords
from core.skills.using import check_skills_named
from core.wording import counted
from storage.rows import Below
from storage.schema import Json
from storage.statuses import ScheduleStatus
from storage.tables.schedules import Schedule
from storage.transaction import Transaction

LONGEST_TASK = 4000
PROPOSAL_LIFE = timedelta(days=7)
ZONE_QUESTION = "Reply with a city or a zone, such as Europe/Berlin."


def add_schedule(desk: Desk, tx: Transaction, actor: Actor, wish: Wish) -> Schedule:
    """For a door where giving the order is the confirmation, such as the command line."""
    when = read_when(desk, tx, actor, wish.when, wish.zone)
    schedule = tx.schedules.add(replace(_drawn_up(desk, tx, actor, wish), when=stored(when)))
    return announce(desk, tx, actor, wind(tx, schedule), "added")


def propose_schedule(desk: Desk, tx: Transaction, actor: Actor, to: Thread, wish: Wish) -> None:
    schedule = _drawn_up(desk, tx, actor, wish)
    for old in tx.schedules.all(
        status=ScheduleStatus.PROPOSED, created_at=Below(tx.now - PROPOSAL_LIFE)
    ):
        withdraw(desk, tx, old, "Expired")
    try:
        when = read_when(desk, tx, actor, wish.when)
    except ZoneNeeded:
        tx.schedules.add(replace(schedule, phrase=wish.when))
        question = f"Which time zone are you in? {ZONE_QUESTION} I will keep it."
        ask(desk, tx, actor, FORM, f"zone:{schedule.id}", question)
    else:
        post_card(desk, tx, tx.schedules.add(replace(schedule, when=stored(when))), to)


def propose_change(
    desk: Desk, tx: Transaction, actor: Actor, to: Thread, schedule: Schedule, words: str
) -> None:
    """Of a schedule, or of a proposal that still waits."""
    require_manager(tx, actor, schedule, "change")
    when = change_when(when_of(schedule), words, tx.now)
    _check_interval(desk, tx, when)
    proposed = schedule.status == ScheduleStatus.PROPOSED
    target = schedule.replaces if proposed else schedule.id
    for old in tx.schedules.all(replaces=target) if target else [schedule]:
        withdraw(desk, tx, old, "Replaced")
    change = replace(
        schedule,
        id=_new_id(tx),
        when=stored(when),
        room=to.address.room if target else schedule.room,
        root=to.root if target else schedule.root,
        replaces=target,
        status=ScheduleStatus.PROPOSED,
        next_due=None,
        created_at=tx.now,
    )
    post_card(desk, tx, tx.schedules.add(change), to)


def confirm_schedule(desk: Desk, tx: Transaction, actor: Actor, proposal_id: str) -> None:
    proposal = open_proposal(tx, actor, proposal_id, "confirm")
    if next_after(when_of(proposal), tx.now) is None:
        raise Refusal("That time has passed since I asked. Tell me a new one.")
    if proposal.replaces is None:
        _check_room_for_more(desk, tx, proposal.owner)
        check_runnable(desk, tx, proposal)
        announce(desk, tx, actor, wind(tx, proposal), "confirmed")
        return
    schedule = managed_schedule(tx, actor, proposal.replaces, "change")
    if schedule.status == ScheduleStatus.FINISHED:
        _check_room_for_more(desk, tx, schedule.owner)
    tx.schedules.update(schedule.id, when=proposal.when)
    schedule = replace(schedule, when=proposal.when)
    tx.schedules.remove(id=proposal.id)
    tx.outbox.change({"subject": subject_of(schedule.id)}, subject=subject_of(proposal.id))
    paused = schedule.status == ScheduleStatus.PAUSED
    announce(desk, tx, actor, schedule if paused else wind(tx, schedule), "changed")


def cancel_proposal(desk: Desk, tx: Transaction, actor: Actor, proposal_id: str) -> None:
    proposal = open_proposal(tx, actor, proposal_id, "cancel")
    withdraw(desk, tx, proposal, f"Cancelled by {actor.person.name}")


def open_proposal(tx: Transaction, actor: Actor, proposal_id: str, verb: str) -> Schedule:
    proposal = tx.schedules.first(id=proposal_id, status=ScheduleStatus.PROPOSED)
    if proposal is None:
        raise Refusal("This was confirmed or withdrawn already.")
    require_manager(tx, actor, proposal, verb)
    return proposal


def withdraw(desk: Desk, tx: Transaction, proposal: Schedule, outcome: str) -> None:
    tx.schedules.remove(id=proposal.id)
    # A proposal that replaces this one goes on with the same quotes.
    if proposal.quotes and not proposal.replaces and outcome != "Replaced":
        tx.blobs.remove(id=proposal.quotes)
    settle_cards(desk, tx, subject_of(proposal.id), outcome)


def read_when(desk: Desk, tx: Transaction, actor: Actor, phrase: str, zone: str = "") -> When:
    known = read_zone(zone) if zone else actor.person.timezone or desk.timezone
    when = parse_when(phrase, known, tx.now)
    _check_interval(desk, tx, when)
    return when


def stored(when: When) -> Json:
    return dict(json.loads(when.to_json()))


def _drawn_up(desk: Desk, tx: Transaction, actor: Actor, wish: Wish) -> Schedule:
    """Checked in everything but its timing, and not yet stored."""
    require_member(desk, tx, actor)
    # A run's report could otherwise make a bot in the same chat ask for more schedules.
    if actor.person.handle in desk.rules.bots.allow:
        raise Refusal("Only a person can make a schedule.")
    task = desk.masker.mask(wish.task.strip())
    if not task:
        raise Refusal("Say what to do as well, such as: a briefing on https://example.com/feed")
    if len(task) > LONGEST_TASK:
        raise Refusal(f"A scheduled task has at most {LONGEST_TASK:,} characters. Shorten it.")
    check_skills_named(desk, task)
    owner, thread = remember_person(tx, actor.person), actor.thread
    _check_room_for_more(desk, tx, owner.id)
    addresses = _addresses(desk, tx, actor, wish)
    origin = thread.address if thread else addresses[0]
    crew = wish.crew or crew_by_keywords(task, crews_for(desk, tx, origin))
    quotes = [[quote.source, quote.text] for quote in wish.quotes]
    schedule = Schedule(
        id=_new_id(tx),
        owner=owner.id,
        crew=find_crew(desk, tx, crew, origin).name,
        text=task,
        quotes=tx.store({"quotes": quotes}) if quotes else None,
        when={},
        addresses=[str(address) for address in addresses],
        origin=str(origin),
        room=origin.room if thread else "",
        root=thread.root if thread else "",
        private=bool(thread and actor.direct),
        quiet=wish.quiet or asks_for_silence(task),
        input_from=find_schedule(tx, actor, wish.input_from).id if wish.input_from else None,
        status=ScheduleStatus.PROPOSED,
        results=[],
        created_at=tx.now,
    )
    check_runnable(desk, tx, schedule)
    return schedule


def _addresses(desk: Desk, tx: Transaction, actor: Actor, wish: Wish) -> list[Address]:
    addresses: list[Address] = []
    for text in wish.addresses or (HERE,):
        if text == HERE:
            here = actor.thread and still_read(desk, tx, actor.thread, actor.person)
            threads = here or direct_threads(desk, tx, actor.person)
            addresses += [thread.address for thread in threads]
            continue
        address = read_address(desk, text)
        # A terminal may lack the tokens that the gateway has.
        if actor.thread and address.platform not in desk.switched_on:
            raise Refusal(f"I am not connected to {address.platform}. An admin can set it up.")
        addresses.append(current_address(tx, address))
    return list(dict.fromkeys(addresses))


def _check_interval(desk: Desk, tx: Transaction, when: When) -> None:
    gap, shortest = shortest_gap(when, tx.now), desk.rules.schedules.shortest_interval
    if gap is not None and gap < shortest:
        minutes, seconds = divmod(int(shortest.total_seconds()), 60)
        least = counted(minutes * 60 + seconds, "second") if seconds else counted(minutes, "minute")
        raise Refusal(f'Runs must be at least {least} apart. Try "every {least}".')


def _check_room_for_more(desk: Desk, tx: Transaction, owner: str) -> None:
    most = desk.rules.schedules.per_person
    if tx.schedules.count(owner=owner, status=KEPT) >= most:
        raise Refusal(
            f"One person can keep {counted(most, 'schedule')}. "
            "Delete one, or ask an admin to raise schedules.per_person."
        )


def _new_id(tx: Transaction) -> str:
    while tx.schedules.get(schedule_id := short_id()):
        pass
    return schedule_id
