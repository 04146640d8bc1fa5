"""Takes a mission as far as it can go. Each job starts at the top and reuses what is recorded."""

from dataclasses import replace

from core.approvals.content import DELIVERABLE, Ask, Content, deliverable_approval
from core.chat.cards import say
from core.desk import Desk
from core.errors import BadSetting
from core.missions.composing import compose
from core.missions.crew import Crew
from core.missions.ending import begin_waiting, end_mission, fail_mission, wait_for
from core.missions.handover import deliver, end_rejected, hand_over, is_empty, keep_approved
from core.missions.run import Failure, Paused, Run, load_run
from core.missions.sequel import approved_outputs
from core.missions.steps import run_steps, variables
from core.missions.templates import BadTemplate, render
from core.missions.threads import threads_of
from core.models.budgets import OverBudget, hold_for_budget
from core.models.contract import Json, ModelError
from core.tools.records import ToolRefused
from storage.statuses import LIVE, ApprovalKind, ApprovalStatus, MissionStatus
from storage.tables.approvals import Approval
from storage.tables.jobs import Job
from storage.transaction import Transaction


async def run_mission(desk: Desk, job: Job) -> None:
    run, approval = await desk.read(_load, job)
    if run.mission.status not in LIVE:
        return
    try:
        await _advance(run, approval)
    except Paused as paused:
        await run.write(wait_for, run.mission.id, paused.asks)
    except OverBudget as over:
        await run.write(_hold, run, over)
    except ToolRefused as refusal:
        card = say(f"{refusal} The mission cannot go on without it.")
        await run.write(end_mission, run.mission.id, MissionStatus.REJECTED, card)
    except (Failure, ModelError) as error:
        await run.write(fail_mission, run.mission.id, str(error), error.remedy)
    except BadTemplate as error:
        cause = f"a template in its file does not work ({error})"
        await run.write(fail_mission, run.mission.id, cause, "Correct the crew file, then retry.")
    except BadSetting as error:
        await run.write(fail_mission, run.mission.id, str(error))


def _load(desk: Desk, tx: Transaction, job: Job) -> tuple[Run, Approval | None]:
    return load_run(desk, tx, job), deliverable_approval(tx, job.subject)


def _hold(desk: Desk, tx: Transaction, run: Run, over: OverBudget) -> None:
    threads = threads_of(tx, run.mission.id) or threads_of(tx, run.mission.id, cards=True)
    hold_for_budget(desk, tx, run.mission.id, over, threads)
    begin_waiting(desk, tx, run.mission.id, "Paused at the budget.")


async def _advance(run: Run, approval: Approval | None) -> None:
    mission, crew, brief = run.mission, run.plan, run.brief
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
    elif crew is None:
        card = say("Changes were requested. Ask again with the changed text.")
        await run.write(end_mission, mission.id, MissionStatus.CANCELLED, card, reason="changes")
    else:
        content = await _content(run, crew, await run_steps(run, crew.steps))
        kind = brief.approval or crew.deliverable.approval
        if kind is None or (is_empty(content) and mission.schedule):
            await run.write(deliver, mission, crew.deliverable.kind, content)
        elif is_empty(content):
            remedy = "Retry writes it afresh. If it stays empty, check the crew's deliverable.body."
            raise Failure("the draft came out empty", remedy)
        else:
            raise Paused(Ask(key=DELIVERABLE, kind=ApprovalKind(kind), content=content))


async def _content(run: Run, crew: Crew, outputs: Json) -> Content:
    content = await run.desk.read(compose, run, crew.deliverable, outputs)
    if run.brief.label and crew.deliverable.approval:
        content = replace(content, warnings=(run.brief.label, *content.warnings))
    for step in crew.steps:
        if step.name == crew.deliverable.edit_step and (
            tool := await run.desk.tools.get(step.tool)
        ):
            arguments = render(step.arguments, variables(run, outputs))
            return replace(content, arguments=arguments, schema={**tool.arguments}, step=step.name)
    return content


async def _release(run: Run, approval: Approval) -> None:
    if run.plan is None or (after := run.plan.after_approval) is None:
        await run.write(hand_over, run.mission, approval)
        return
    approved = await run.desk.read(approved_outputs, run, run.plan, approval)
    await run.write(keep_approved, run.mission, approval)
    outputs = await run_steps(run, after.steps, approved)
    content = await run.desk.read(compose, run, after.deliverable, outputs)
    await run.write(hand_over, run.mission, approval, (after.deliverable.kind, content))
