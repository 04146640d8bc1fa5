"""What a schedule's buttons do, and the question about the time zone."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from core.chat.events import Form, Input
from core.desk import Desk
from core.errors import Refusal
from core.inbox.questions import FORM, ask
from core.people.identity import Actor
from core.schedules.cards import post_card
from core.schedules.managing import delete_schedule, pause_schedule, resume_schedule, run_now
from core.schedules.proposing import (
    ZONE_QUESTION,
    cancel_proposal,
    confirm_schedule,
    read_when,
    stored,
)
from core.schedules.when import Impossible, read_zone
from storage.rows import Not
from storage.tables.schedules import Schedule
from storage.transaction import Transaction

_LONGEST_ZONE_ANSWER = 5
_DECLINES = re.compile(r"\W*(no|cancel|never ?mind|forget it)\b", re.IGNORECASE)


def _run(desk: Desk, tx: Transaction, actor: Actor, schedule_id: str) -> str:
    return f"Running it now, as mission {run_now(desk, tx, actor, schedule_id).id}."


PRESSES: dict[str, Callable[[Desk, Transaction, Actor, str], object]] = {
    "schedule_confirm": confirm_schedule,
    "schedule_cancel": cancel_proposal,
    "schedule_run": _run,
    "schedule_pause": pause_schedule,
    "schedule_resume": resume_schedule,
    "schedule_delete": delete_schedule,
}


def _waiting_for_zone(tx: Transaction, actor: Actor, proposal_id: str) -> Schedule:
    proposal = tx.schedules.first(id=proposal_id, owner=actor.person.id, phrase=Not(None))
    if proposal is None:
        raise Refusal("That request is no longer open. Ask for the schedule again.")
    return proposal


def zone_form(desk: Desk, tx: Transaction, actor: Actor, subject: str) -> Form:
    _waiting_for_zone(tx, actor, subject)
    field = Input(name="zone", label="Your city or time zone", multiline=False)
    return Form(id=f"zone:{subject}", title="Your time zone", submit="Save", inputs=(field,))


def give_zone(
    desk: Desk, tx: Transaction, actor: Actor, subject: str, values: Mapping[str, str]
) -> str | None:
    proposal, answer = _waiting_for_zone(tx, actor, subject), values.get("zone", "")
    try:
        zone = read_zone(answer)
    except Impossible as unknown:
        # Someone who has moved on to another matter must not be asked for ever.
        if _DECLINES.match(answer) or len(answer.split()) > _LONGEST_ZONE_ANSWER:
            tx.schedules.remove(id=proposal.id)
            return "Without a time zone I have scheduled nothing. Tell me what you need next."
        ask(desk, tx, actor, FORM, f"zone:{subject}", f"{unknown} {ZONE_QUESTION}")
        return None
    tx.people.update(actor.person.id, timezone=zone.key)
    placed = replace(actor, person=replace(actor.person, timezone=zone))
    try:
        when = read_when(desk, tx, placed, proposal.phrase or "")
    except Refusal as refusal:
        tx.schedules.remove(id=proposal.id)
        return f"{refusal} I have kept {zone.key} as your time zone."
    tx.schedules.update(proposal.id, when=stored(when), phrase=None)
    if actor.thread:
        post_card(desk, tx, tx.schedules.need(proposal.id), actor.thread)
    return None
