"""An edit of figures that a tool computed, such as a trade ticket's."""

from dataclasses import replace

from core.approvals.content import (
    Content,
    current_content,
    current_revision,
    deliverable_approval,
)
from core.approvals.opening import add_revision
from core.chat.cards import say
from core.desk import Desk
from core.missions.composing import compose
from core.missions.run import Paused, Run, load_run
from core.missions.steps import recorded_outputs
from core.missions.templates import BadTemplate
from core.missions.threads import threads_of
from core.models.budgets import OverBudget
from core.models.contract import Json
from core.outbox.queue import post
from core.people.identity import name_of
from core.tools.calls import call_tool
from core.tools.contract import ToolFailed
from core.tools.records import Call
from storage.statuses import ApprovalStatus
from storage.tables.jobs import Job
from storage.transaction import Transaction


async def apply_edit(desk: Desk, job: Job) -> None:
    """Edited arguments go through their tool again, so that code computes the new figures."""
    edit = job.details or {}
    if edit.get("answered"):
        return
    run = await desk.read(load_run, job)
    approval = await desk.db.read(lambda tx: deliverable_approval(tx, run.log))
    if run.plan is None or approval is None:
        return
    step = next(step for step in run.plan.steps if step.name == run.plan.deliverable.edit_step)
    arguments = await desk.db.read(lambda tx: tx.load_json(edit["arguments"]))
    outputs = await desk.read(recorded_outputs, run)
    try:
        outputs[step.name] = await call_tool(
            run, Call(f"edit/{job.id}", step, step.tool, arguments)
        )
        content = await desk.read(compose, run, run.plan.deliverable, outputs)
    except (ToolFailed, BadTemplate) as error:
        await run.write(_refuse_edit, run, edit, str(error))
    except (Paused, OverBudget):
        await run.write(_refuse_edit, run, edit, "Use Request changes for this one.")
    else:
        await run.write(_accept_edit, run, approval.id, edit, replace(content, arguments=arguments))


def _accept_edit(
    desk: Desk, tx: Transaction, run: Run, approval_id: str, edit: Json, content: Content
) -> None:
    approval = tx.approvals.need(approval_id)
    current, old = current_revision(tx, approval), current_content(tx, approval)
    replaced = current.id != edit["revision"]
    if not replaced and approval.status == ApprovalStatus.PENDING:
        content = replace(content, schema=old.schema, step=old.step)
        add_revision(desk, tx, approval, content, edit["editor"])
        _note_answered(tx, run, edit)
    elif not replaced or current.editor != edit["editor"]:
        _refuse_edit(desk, tx, run, edit, "The card changed in the meantime.")
    elif old.arguments != content.arguments:
        _refuse_edit(desk, tx, run, edit, "Another edit of theirs came first. Edit the new card.")


def _note_answered(tx: Transaction, run: Run, edit: Json) -> None:
    # The job ends in a later transaction, so a crash before that runs it again.
    tx.jobs.update(run.job.id, details=edit | {"answered": True})


def _refuse_edit(desk: Desk, tx: Transaction, run: Run, edit: Json, reason: str) -> None:
    _note_answered(tx, run, edit)
    editor = name_of(tx, edit["editor"])
    card = say(f"{editor}'s edit was not applied, and the card stays. {reason}")
    for thread in threads_of(tx, run.mission.id, cards=True):
        post(desk, tx, thread, card, mission=run.mission.id)
