"""One model call says what a message needs, and code does it."""

import asyncio
from datetime import timedelta

from core.attempt import Attempt
from core.chat.cards import Button, say, with_commands
from core.desk import Desk
from core.errors import BadSetting, Refusal
from core.inbox.case import case_of
from core.inbox.collecting import collect, needs_collecting
from core.inbox.history import with_history
from core.inbox.items import author_of, thread_of
from core.inbox.offline_triage import triage_offline
from core.inbox.outcomes import carry_out, start_named_crew
from core.inbox.triage_prompt import (
    ACCEPTED,
    Case,
    fault_in,
    schema_for,
    system_prompt,
    user_prompt,
)
from core.inbox.voice import listen
from core.models.budgets import OverBudget, hold_for_budget
from core.models.contract import Json, ModelError, UserTurn
from core.models.conversation import Conversation
from core.models.offline import answer_offline
from core.outbox.queue import post
from core.schedules.requests import change_from_message, names_a_time
from core.skills.drafting import draft_skill
from core.skills.wishes import skill_wish
from core.wording import sentence
from storage.rows import AtLeast
from storage.statuses import InboxStatus
from storage.tables.chat import InboxItem
from storage.tables.jobs import Job
from storage.transaction import Transaction


async def triage_inbox(desk: Desk, job: Job) -> None:
    item, case, is_whole = await desk.read(_first_look, job.subject)
    if item.status != InboxStatus.NEW:
        return
    attempt = Attempt(desk=desk, job=job, person=item.person, crew="triage")
    try:
        if not is_whole:
            # A typed change of a schedule's timing needs neither files nor the thread's history.
            if (
                case.about_schedule
                and not item.crew
                and await attempt.write(_change_schedule, item, case)
            ):
                return
            await collect(attempt, item)
            if item.addressed:
                await listen(attempt, item)
            case = await desk.read(case_of, item)
        if item.crew:
            await attempt.write(start_named_crew, item, case)
        elif item.addressed and (wish := skill_wish(case.text)):
            await draft_skill(attempt, item, wish, case.version)
        elif not (case.about_schedule and await attempt.write(_change_schedule, item, case)):
            await attempt.write(carry_out, item, case, await _decide(attempt, item, case))
    except Refusal as refusal:
        await attempt.write(_refuse, item, str(refusal))
    except OverBudget as over:
        await attempt.write(_hold, item, over)
    except (ModelError, BadSetting) as error:
        await attempt.write(fail_triage, item, str(error), getattr(error, "remedy", ""))


def _first_look(desk: Desk, tx: Transaction, item_id: str) -> tuple[InboxItem, Case, bool]:
    """The flag says that there is nothing to download, read or listen to, as with most messages."""
    item = tx.inbox.need(item_id)
    case = case_of(desk, tx, item)
    return item, case, not (case.files or needs_collecting(desk, tx, item))


async def _decide(attempt: Attempt, item: InboxItem, case: Case) -> Json:
    key = f"triage/{case.version}"
    if not attempt.desk.models.configured:
        timed = await asyncio.to_thread(names_a_time, attempt.desk, case.text)
        answer = triage_offline(case, item.addressed, timed)
        await attempt.write(answer_offline, attempt, key, "triage", case.text, answer)
        return answer
    talk = Conversation(
        attempt,
        key=key,
        name="triage",
        system=system_prompt(case),
        schema=schema_for(case),
        accepted=ACCEPTED,
        model="triage",
        check=lambda answer: fault_in(answer, case),
    )
    talk.add(UserTurn(user_prompt(await with_history(attempt, item, case))))
    return await talk.answer()


def _change_schedule(desk: Desk, tx: Transaction, item: InboxItem, case: Case) -> bool:
    """ "Move it to 8" needs no model."""
    changed = change_from_message(desk, tx, author_of(desk, tx, item), item, case.text)
    if changed:
        tx.inbox.update(item.id, status=InboxStatus.HANDLED)
    return changed


def _refuse(desk: Desk, tx: Transaction, item: InboxItem, reason: str) -> None:
    tx.inbox.update(item.id, status=InboxStatus.REFUSED)
    if item.addressed:
        post(desk, tx, thread_of(item), say(*with_commands(reason)))


def _hold(desk: Desk, tx: Transaction, item: InboxItem, over: OverBudget) -> None:
    tx.inbox.update(item.id, status=InboxStatus.HELD)
    hold_for_budget(desk, tx, item.id, over, [thread_of(item)] if item.addressed else [])


def fail_triage(desk: Desk, tx: Transaction, item: InboxItem, cause: str, remedy: str = "") -> None:
    failed, lately = InboxStatus.FAILED, AtLeast(tx.now - timedelta(hours=1))
    # While the model is down, a channel that is overheard learns of it once, not at each remark.
    known = not item.addressed and tx.inbox.count(status=failed, room=item.room, received_at=lately)
    if not tx.inbox.change({"status": failed}, id=item.id, status=InboxStatus.NEW):
        return
    cause = sentence(desk.masker.mask(cause))
    tx.tell(item.id, f"Triage failed: {cause}", warning=True)
    if not known:
        text = f"I could not read this request: {cause}"
        card = say(
            text,
            *with_commands(f"\nNothing was started. {remedy}".rstrip()),
            buttons=(Button(f"reread:{item.id}", "Retry"),),
        )
        post(desk, tx, thread_of(item), card, subject=f"triage:{item.id}")
