"""Takes a mission as far as it can go. Each job starts at the top and reuses what is recorded."""

import re
from dataclasses import replace

from core.approvals.opening import add_revision
from core.base.codec import Json
from core.base.errors import BadSetting
from core.base.i18n import recalled, tr
from core.contracts.cards import say
from core.contracts.content import DELIVERABLE, Ask, Content
from core.contracts.context import AppContext
from core.contracts.crew import Crew
from core.contracts.models import ModelError
from core.contracts.tools import ToolFailed
from core.engine.compose import compose
from core.engine.handover import deliver, end_rejected, hand_over, is_empty, keep_approved
from core.engine.proxied import is_proxied, run_proxied
from core.engine.run import Failure, Paused, Run, load_run
from core.engine.small_steps import with_small_steps
from core.engine.steps import recorded_outputs, run_crew, run_steps
from core.engine.templates import BadTemplate, render
from core.engine.thread_context import thread_of_mission, with_thread
from core.engine.tools.calls import call_tool
from core.engine.tools.rules import Call
from core.engine.variables import variables
from core.missions.budget_holds import hold_for_budget
from core.missions.ending import begin_waiting, end_mission, fail_mission, wait_for
from core.models.budgets import OverBudget
from core.outbox.queue import post
from core.people.identity import name_of
from core.records.content import current_content, current_revision, deliverable_approval
from core.records.thread_record import ThreadRecord
from core.records.threads import threads_of
from core.records.tool_calls import ToolRefused, arguments_of
from storage.statuses import LIVE, ApprovalKind, ApprovalStatus, CallStatus, MissionStatus
from storage.tables.approvals import Approval
from storage.tables.jobs import Job
from storage.transaction import Transaction

_FIELD = re.compile(r"\b(\w+)\.(\w+)\b")
_ONLY_A_FIELD = re.compile(r"\s*\{\{\s*\w+\.\w+\s*\}\}\s*")


async def run_mission(ctx: AppContext, job: Job) -> None:
    run, approval, thread = await ctx.read(_load, job)
    if run.mission.status not in LIVE:
        return
    try:
        await _advance(run, approval, thread)
    except Paused as paused:
        await run.finish(wait_for, run.mission.id, paused.asks)
    except OverBudget as over:
        await run.write(_hold, run, over)
    except ToolRefused as refusal:
        card = say(recalled(str(refusal)) + " " + tr("I cannot go on without it."))
        await run.write(end_mission, run.mission.id, MissionStatus.REJECTED, card)
    except (Failure, ModelError) as error:
        await run.write(fail_mission, run.mission.id, str(error), error.remedy)
    except BadTemplate as error:
        cause = tr("a template in its file does not work ({error})", error=error)
        remedy = tr("Correct the crew file, then retry.")
        await run.write(fail_mission, run.mission.id, cause, remedy)
    except BadSetting as error:
        await run.write(fail_mission, run.mission.id, str(error))


def _load(
    ctx: AppContext, tx: Transaction, job: Job
) -> tuple[Run, Approval | None, ThreadRecord | None]:
    run, approval = load_run(ctx, tx, job), deliverable_approval(tx, job.subject)
    drafting = approval is None or approval.status == ApprovalStatus.NEEDS_CHANGES
    return run, approval, thread_of_mission(tx, run.mission, run.zone) if drafting else None


def _hold(ctx: AppContext, tx: Transaction, run: Run, over: OverBudget) -> None:
    threads = threads_of(tx, run.mission.id) or threads_of(tx, run.mission.id, cards=True)
    hold_for_budget(ctx, tx, run.mission.id, over, threads)
    begin_waiting(ctx, tx, run.mission.id, "Paused at the budget.")


async def _advance(run: Run, approval: Approval | None, thread: ThreadRecord | None) -> None:
    mission, crew, brief = run.mission, run.definition, run.brief
    if approval and approval.status == ApprovalStatus.APPROVED:
        await _release(run, approval)
    elif approval and approval.status == ApprovalStatus.REJECTED:
        await run.write(end_rejected, mission, approval)
    elif approval and approval.status == ApprovalStatus.PENDING:
        raise Paused
    elif brief.reopened and approval is None:
        raise Paused(
            Ask(key=DELIVERABLE, kind=ApprovalKind(brief.approval), content=brief.reopened)
        )
    elif is_proxied(run):
        await run_proxied(run)
    elif crew is None:
        card = say(
            tr("Changes were requested, and I did not write this. Ask again with a new text.")
        )
        await run.write(end_mission, mission.id, MissionStatus.CANCELLED, card, reason="changes")
    else:
        run = await with_small_steps(await with_thread(run, thread), crew)
        content = await _content(run, crew, await run_crew(run, crew))
        kind = brief.approval or crew.deliverable.approval
        if kind is None or (is_empty(content) and (mission.schedule or brief.answers)):
            await run.finish(deliver, mission, crew.deliverable.kind, content)
        elif is_empty(content):
            remedy = tr("If it stays empty after Retry, check the crew's `deliverable.body`.")
            raise Failure(tr("the draft came out empty"), remedy)
        else:
            raise Paused(Ask(key=DELIVERABLE, kind=ApprovalKind(kind), content=content))


async def _content(run: Run, crew: Crew, outputs: Json) -> Content:
    content = await run.ctx.read(compose, run, crew.deliverable, outputs)
    if run.brief.label and crew.deliverable.approval:
        content = replace(content, warnings=(run.brief.label, *content.warnings))
    for step in crew.steps:
        if step.name == crew.deliverable.edit_step and (
            tool := await run.ctx.services.tools.get(step.tool)
        ):
            arguments = render(step.arguments, variables(run, outputs))
            return replace(content, arguments=arguments, schema={**tool.arguments}, step=step.name)
    return content


async def _release(run: Run, approval: Approval) -> None:
    if run.definition is None or (after := run.definition.after_approval) is None:
        await run.finish(hand_over, run.mission, approval)
    approved = await run.ctx.read(approved_outputs, run, run.definition, approval)
    await run.write(keep_approved, run.mission, approval)
    outputs = await run_steps(run, after.steps, approved)
    content = await run.ctx.read(compose, run, after.deliverable, outputs)
    await run.finish(hand_over, run.mission, approval, (after.deliverable.kind, content))


async def apply_edit(ctx: AppContext, job: Job) -> None:
    """Edited arguments go through their tool again, so that code computes the new figures."""
    edit = job.details or {}
    run = await ctx.read(load_run, job)
    approval = await ctx.db.read(lambda tx: deliverable_approval(tx, run.log))
    if run.definition is None or approval is None:
        return
    step = next(
        step for step in run.definition.steps if step.name == run.definition.deliverable.edit_step
    )
    arguments = await ctx.db.read(lambda tx: tx.load_json(edit["arguments"]))
    outputs = await ctx.read(recorded_outputs, run)
    try:
        outputs[step.name] = await call_tool(
            run, Call(f"edit/{job.id}", step, step.tool, arguments)
        )
        content = await ctx.read(compose, run, run.definition.deliverable, outputs)
    except (ToolFailed, BadTemplate) as error:
        await run.finish(_refuse_edit, run, edit, str(error))
    except (Paused, OverBudget):
        await run.finish(_refuse_edit, run, edit, "Use Request changes for this one.")
    else:
        await run.finish(
            _accept_edit, run, approval.id, edit, replace(content, arguments=arguments)
        )


def _accept_edit(
    ctx: AppContext, tx: Transaction, run: Run, approval_id: str, edit: Json, content: Content
) -> None:
    approval = tx.approvals.need(approval_id)
    current, old = current_revision(tx, approval), current_content(tx, approval)
    replaced = current.id != edit["revision"]
    if not replaced and approval.status == ApprovalStatus.PENDING:
        content = replace(content, schema=old.schema, step=old.step)
        add_revision(ctx, tx, approval, content, edit["editor"])
    elif not replaced or current.editor != edit["editor"]:
        _refuse_edit(ctx, tx, run, edit, "The card changed in the meantime.")
    elif old.arguments != content.arguments:
        _refuse_edit(ctx, tx, run, edit, "Another edit of theirs came first. Edit the new card.")


def _refuse_edit(ctx: AppContext, tx: Transaction, run: Run, edit: Json, reason: str) -> None:
    editor = name_of(tx, edit["editor"])
    kept = tr("{name}'s edit was not applied, and the card stays.", name=editor)
    card = say(kept + " " + recalled(reason))
    for thread in threads_of(tx, run.mission.id, cards=True):
        post(ctx, tx, thread, card, mission=run.mission.id)


def approved_outputs(
    ctx: AppContext, tx: Transaction, run: Run, crew: Crew, approval: Approval
) -> Json:
    """What later steps read: the outputs with people's edits, and the signed text as `approved`."""
    outputs, content = recorded_outputs(ctx, tx, run), current_content(tx, approval)
    signed, edited = _texts(content), current_revision(tx, approval).editor or run.brief.editors
    if edited and content.step:
        outputs |= _recomputed(tx, run, content)
    elif edited:
        drafted = _texts(compose(ctx, tx, run, crew.deliverable, outputs))
        for part, text in signed.items():
            if text != drafted[part]:
                _apply_edited_part(crew, outputs, part, text)
    return outputs | {"approved": signed}


def _texts(content: Content) -> dict[str, str]:
    return {"title": content.title, "to": dict(content.fields).get("To", ""), "body": content.body}


def _recomputed(tx: Transaction, run: Run, content: Content) -> Json:
    calls = tx.tool_calls.all(
        mission_id=run.mission.id, step=content.step, status=CallStatus.FINISHED
    )
    same = [call for call in calls if arguments_of(tx, call) == content.arguments]
    return {content.step: tx.load_json(same[-1].result or "")} if same else {}


def _apply_edited_part(crew: Crew, outputs: Json, part: str, text: str) -> None:
    template = getattr(crew.deliverable, part)
    agents = {step.name for step in crew.steps if step.prompt} & outputs.keys()
    read_later = _FIELD.findall(crew.model_dump_json(include={"after_approval"}).replace("\\", " "))
    for step, field in _FIELD.findall(template):
        if step not in agents:
            continue
        if _ONLY_A_FIELD.fullmatch(template):
            outputs[step][field] = text
        elif (step, field) in read_later:
            raise Failure(
                tr(
                    "the draft was edited, and after_approval reads {field} as it was before",
                    field=f"{step}.{field}",
                ),
                tr("Use {field} there in the crew file, then ask again.", field=f"approved.{part}"),
            )
        else:
            outputs[step].pop(field, None)
