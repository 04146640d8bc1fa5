"""Reads a message whole, and has a model say what it needs."""

import asyncio
import re
from dataclasses import replace
from datetime import timedelta

from core.base.audit import record
from core.base.codec import Json
from core.base.errors import BadSetting, Refusal
from core.base.i18n import tr
from core.base.wording import sentence
from core.commands.dispatch import run_command
from core.commands.invocation import Command
from core.contracts.cards import Button, Prose, say, with_commands
from core.contracts.context import AppContext, Attempt
from core.contracts.documents import ADD_DOCUMENTS
from core.contracts.models import ModelError, UserTurn
from core.inbox.answers import apply_answer, asks_back
from core.inbox.attachments import fetch_context, fetch_files_of_remarks, needs_fetching
from core.inbox.documents import add_documents
from core.inbox.goal_planner import plan_goal
from core.inbox.revision_notes import apply_note
from core.inbox.triage_actions import DECIDED, apply_decision, start_named_crew
from core.inbox.triage_commands import (
    receipt_by_subject,
)
from core.inbox.triage_context import (
    TriageContext,
    triage_context,
    with_thread,
)
from core.inbox.triage_offline import triage_offline
from core.inbox.triage_prompt import (
    ACCEPTED,
    fault_in,
    schema_for,
    system_prompt,
    user_prompt,
)
from core.inbox.triage_small import SmallTriage
from core.inbox.voice import transcribe_voice_notes
from core.learning.skills import draft_skill, parse_skill_request
from core.missions.budget_holds import hold_for_budget
from core.models.budgets import OverBudget
from core.models.calls import answer_offline
from core.models.conversation import Conversation
from core.models.profiles import profile_of
from core.models.streaming import Preview
from core.outbox.admins import explain_failure
from core.outbox.partial_answers import show_partial, withdraw_partial
from core.outbox.queue import post, thread_of
from core.records.goals import GOAL_TURN
from core.records.thread_record import note_command
from core.records.threads import author_of
from core.schedules.requests import change_from_message, names_a_time
from storage.rows import AtLeast
from storage.runner import fail_own_job
from storage.statuses import InboxStatus
from storage.tables.chat import InboxItem
from storage.tables.jobs import Job
from storage.transaction import Transaction


async def triage_inbox(ctx: AppContext, job: Job) -> None:
    item, context, is_whole = await ctx.read(_load_request, job.subject)
    attempt = Attempt(ctx=ctx, job=job, person=item.person, crew="triage")
    if item.status == InboxStatus.HEARD:
        await fetch_files_of_remarks(attempt, item)
    if item.status != InboxStatus.NEW:
        return
    answer: Json = {}
    try:
        if item.crew == ADD_DOCUMENTS:
            await add_documents(attempt, item)
            return
        if not is_whole:
            # A typed change of a schedule's timing needs neither files nor the thread's history.
            if (
                context.about_schedule
                and not (item.crew or context.question)
                and await attempt.write(_change_schedule, item, context)
            ):
                return
            await fetch_context(attempt, item)
            if item.addressed:
                await transcribe_voice_notes(attempt, item)
            context = await ctx.read(triage_context, item)
        if item.crew == GOAL_TURN:
            await plan_goal(attempt, item)
        elif item.crew:
            await attempt.finish(start_named_crew, item, context)
        elif context.question:
            await _answer_or_ask_back(attempt, item, context)
        elif context.revision:
            await attempt.write(apply_note, item, context.revision, context.text)
        elif item.addressed and (request := parse_skill_request(context.text)):
            await draft_skill(attempt, item, request, context.version)
        elif not await _needs_no_model(attempt, item, context):
            answer = await _decide(attempt, item, context)
            await attempt.finish(apply_decision, item, context, answer)
    except Refusal as refusal:
        await attempt.write(_refuse, item, str(refusal), answer)
    except OverBudget as over:
        await attempt.write(_hold, item, over)
    except (ModelError, BadSetting) as error:
        await attempt.write(fail_triage, item, str(error), getattr(error, "remedy", ""))


async def _answer_or_ask_back(attempt: Attempt, item: InboxItem, context: TriageContext) -> None:
    """Whoever asks back, or wants to stop, gets a reply, and the mission's question stays open."""
    if asks_back(attempt.ctx, context.text) and not context.files:
        answer = await _decide(attempt, item, context)
        if answer["intent"] in ("answer", "command"):
            await attempt.write(apply_decision, item, context, answer)
            return
    await attempt.write(apply_answer, item, context.question, context.text)


def _load_request(
    ctx: AppContext, tx: Transaction, item_id: str
) -> tuple[InboxItem, TriageContext, bool]:
    """The flag says that there is nothing to download, read or listen to, as with most messages."""
    item = tx.inbox.need(item_id)
    context = triage_context(ctx, tx, item)
    return item, context, not (context.files or needs_fetching(ctx, tx, item))


async def _needs_no_model(attempt: Attempt, item: InboxItem, context: TriageContext) -> bool:
    if item.addressed and not context.files and (command := receipt_by_subject(context.text)):
        return await attempt.write(_try_command, item, command)
    return context.about_schedule and await attempt.write(_change_schedule, item, context)


def _try_command(ctx: AppContext, tx: Transaction, item: InboxItem, command: Command) -> bool:
    try:
        with tx.savepoint():
            run_command(ctx, tx, author_of(ctx, tx, item), command, item)
    except Refusal:
        return False
    tx.inbox.update(item.id, status=InboxStatus.HANDLED)
    return True


async def _decide(attempt: Attempt, item: InboxItem, context: TriageContext) -> Json:
    key = f"triage/{context.version}"
    if not attempt.ctx.services.models.configured:
        timed = await asyncio.to_thread(names_a_time, attempt.ctx, context.text)
        answer = triage_offline(context, item.addressed, timed)
        await attempt.write(answer_offline, attempt, key, "triage", context.text, answer)
        return answer
    preview = Preview(
        attempt=attempt,
        pick=lambda written: written.get("intent") == "answer" and written.get("reply"),
        show=lambda ctx, tx, text: show_partial(ctx, tx, item.id, thread_of(item), Prose(text)),
    )
    if (await profile_of(attempt.ctx, "triage")).small:
        plain = replace(preview, pick=None)
        return await SmallTriage(attempt, context, key, item.addressed, plain).decide()
    talk = Conversation(
        replace(attempt, may_reuse=context.was_asked),
        key=key,
        name="triage",
        system=system_prompt(context),
        schema=schema_for(context),
        accepted=ACCEPTED,
        model="triage",
        check=lambda answer: fault_in(answer, context),
        preview=preview,
    )
    parts = user_prompt(await with_thread(attempt, context))
    talk.add(UserTurn(await talk.prompt(parts)))
    return await talk.answer()


def _change_schedule(
    ctx: AppContext, tx: Transaction, item: InboxItem, context: TriageContext
) -> bool:
    """ "Move it to 8" needs no model."""
    changed = change_from_message(ctx, tx, author_of(ctx, tx, item), item, context.text)
    if changed:
        note_command(tx, item, "offered a Confirm button for the schedule's change")
        tx.inbox.update(item.id, status=InboxStatus.HANDLED)
    return changed


def _refuse(ctx: AppContext, tx: Transaction, item: InboxItem, reason: str, answer: Json) -> None:
    if answer:
        record(tx, item.id, DECIDED, answer)
    tx.inbox.update(item.id, status=InboxStatus.REFUSED)
    withdraw_partial(ctx, tx, item.id)
    if item.addressed:
        # The further lines offer commands, beside words that may be erased or forgotten later.
        first, _, offers = reason.partition("\n")
        note_command(tx, item, " ".join(["not done:", first, *re.findall("`.*?`", offers)]))
        post(ctx, tx, thread_of(item), say(*with_commands(reason)))


def _hold(ctx: AppContext, tx: Transaction, item: InboxItem, over: OverBudget) -> None:
    tx.inbox.update(item.id, status=InboxStatus.HELD)
    hold_for_budget(ctx, tx, item.id, over, [thread_of(item)] if item.addressed else [])


def fail_triage(
    ctx: AppContext, tx: Transaction, item: InboxItem, cause: str, remedy: str = ""
) -> None:
    failed, lately = InboxStatus.FAILED, AtLeast(tx.now - timedelta(hours=1))
    # While the model is down, a channel that is overheard learns of it once, not at each remark.
    known = not item.addressed and tx.inbox.count(status=failed, room=item.room, received_at=lately)
    values = {"status": failed, "dismissed_at": None}
    if not tx.inbox.change(values, id=item.id, status=InboxStatus.NEW):
        return
    cause = sentence(ctx.services.masker.mask(cause))
    fail_own_job(tx, item.id, cause)
    tx.log(item.id, f"Triage failed: {cause}", warning=True)
    if not known:
        cause, remedy = explain_failure(ctx, tx, cause, remedy, item.person, private=item.direct)
        card = say(
            tr("I could not read this request: {cause}", cause=cause),
            "\n" + tr("Nothing was started."),
            *with_commands(remedy and " " + remedy),
            buttons=(Button(f"reread:{item.id}", tr("Retry")),),
        )
        post(ctx, tx, thread_of(item), card, subject=f"triage:{item.id}")
