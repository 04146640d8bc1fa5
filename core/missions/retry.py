"""Retry, reopen and follow up. An ended mission never changes, so each makes a linked one."""

from dataclasses import replace

from core.approvals.cards import redraw_revision
from core.approvals.handlers import check_applicable
from core.base.audit import record, record_blob
from core.base.errors import Refusal
from core.base.i18n import tr
from core.contracts.addresses import Address
from core.contracts.context import AppContext
from core.contracts.crew import Crew
from core.contracts.hooks import HOOK_ASKED
from core.effects.outcomes import dispatch_summary
from core.missions.deadlines import DEADLINE_TOOL
from core.missions.start import create_mission, find_crew, start_mission
from core.outbox.queue import remove_buttons
from core.people.identity import Actor, person_by_id
from core.people.permissions import (
    Level,
    has_access,
    level_for_other_work,
    mission_to_control,
    require_member,
)
from core.records.answers import EXPIRED
from core.records.audience import audience_of_actor
from core.records.content import (
    Brief,
    Change,
    brief_of,
    crew_of,
    current_content,
    current_revision,
    deliverable_approval,
    draft_and_changes,
    latest_text,
)
from core.records.files import inherit_files
from core.records.policy import editors_of
from core.records.threads import threads_of
from storage.statuses import ApprovalStatus, CallStatus, Choice, MissionStatus
from storage.tables.approvals import ExternalRequest
from storage.tables.chat import InboxItem
from storage.tables.missions import AGAIN, Mission
from storage.transaction import Transaction


def retry_mission(ctx: AppContext, tx: Transaction, actor: Actor, mission_id: str) -> Mission:
    parent = mission_to_control(tx, actor, mission_id, "retry")
    if parent.status not in (MissionStatus.FAILED, MissionStatus.CANCELLED):
        raise Refusal(tr("Only work that failed or was stopped can be retried."))
    return _continue(ctx, tx, actor, parent, "retry")


def reopen_mission(ctx: AppContext, tx: Transaction, actor: Actor, mission_id: str) -> Mission:
    parent = mission_to_control(tx, actor, mission_id, "reopen")
    unanswered = tx.events.first(log=parent.id, kind=EXPIRED)
    if not (unanswered or tx.approvals.first(mission_id=parent.id, status=ApprovalStatus.EXPIRED)):
        raise Refusal(tr("Only an expired card can be reopened."))
    return _continue(ctx, tx, actor, parent, "reopen")


def _continue(
    ctx: AppContext, tx: Transaction, actor: Actor, parent: Mission, relation: str
) -> Mission:
    threads = threads_of(tx, parent.id) or threads_of(tx, parent.id, cards=True)
    if not has_access(actor.person):
        require_member(ctx, tx, actor)
    if tx.events.first(log=parent.id, kind=HOOK_ASKED):
        raise Refusal(tr("The agent no longer waits for this. Tell it to try again."))
    if earlier := tx.missions.first(parent=parent.id, relation=AGAIN):
        raise Refusal(tr("This was started again already, as {id}.", id=earlier.id))
    draft, changes = draft_and_changes(tx, parent)
    brief, crew = replace(brief_of(tx, parent), changes=changes), crew_of(tx, parent)
    approval = deliverable_approval(tx, parent.id)
    if approval and approval.revision >= draft:
        check_applicable(ctx, tx, approval)
        editors = editors_of(tx, approval, current_revision(tx, approval))
        content = current_content(tx, approval)
        if left := dispatch_summary(tx, parent.id):
            warning = tr("This was approved before, as {id}.", id=parent.id) + " " + left
            content = replace(content, warnings=(*content.warnings, warning))
        brief = replace(brief, reopened=content, approval=approval.kind, editors=editors)
    elif approval and crew is None:
        raise Refusal(
            tr("Changes were requested, and I did not write this. Ask again with a new text.")
        )
    elif approval:
        brief = replace(brief, reopened=None, editors=())
    # A corrected crew file is the usual reason to retry, so the file as it is now counts.
    today = ctx.services.crews.all().get(parent.crew, crew) if crew and not brief.reopened else crew
    mission = create_mission(
        ctx,
        tx,
        today or parent.crew,
        brief,
        person_by_id(ctx, tx, parent.requester),
        threads,
        private=parent.private,
        priority=parent.priority,
        parent=parent,
        relation=relation,
        schedule=parent.schedule,
    )
    details = {"person": actor.person.id, "name": actor.person.name, "door": actor.door}
    record(tx, mission.id, f"mission.{relation}", details, seen=True)
    _reuse_results(tx, parent, mission)
    if crew and today and (brief.reopened or not _gave_no_result(tx, parent, draft, crew, today)):
        _reuse_steps(tx, parent, mission, draft, crew, today)
    for old in tx.destinations.all(mission_id=parent.id):
        kept = {"root": old.root, "link": old.link}
        tx.destinations.change(kept, mission_id=mission.id, address=old.address)
    if request := tx.external_requests.get(parent.id):
        again = ExternalRequest(id=mission.id, asker=request.asker, callback=request.callback)
        tx.external_requests.add(again)
    remove_buttons(ctx, tx, f"end:{parent.id}")
    for expired in tx.approvals.all(mission_id=parent.id, status=ApprovalStatus.EXPIRED):
        redraw_revision(ctx, tx, current_revision(tx, expired))
    start_mission(ctx, tx, mission)
    return mission


def _gave_no_result(tx: Transaction, parent: Mission, draft: int, old: Crew, new: Crew) -> bool:
    """Every step ran and there was still no result, which the same outputs would only repeat."""
    done = {row.name for row in tx.steps.all(mission_id=parent.id, draft=draft)}
    last = [step for step in old.steps if not step.when][-1:] or old.steps[-1:]
    return parent.status == MissionStatus.FAILED and old == new and last[0].name in done


def _reuse_results(tx: Transaction, parent: Mission, mission: Mission) -> None:
    inherit_files(tx, mission, parent.id, attached=False)
    for call in tx.tool_calls.all(
        mission_id=parent.id, status=(CallStatus.FINISHED, CallStatus.LOST)
    ):
        if parent.status == MissionStatus.REJECTED and call.tool == DEADLINE_TOOL:
            # The rejection closed that deadline, so the new draft needs its own.
            continue
        tx.tool_calls.add(replace(call, id=0, mission_id=mission.id, draft=0, key=f"0/{call.id}"))
        record(tx, mission.id, "tool.reused", {"tool": call.tool, "mission": parent.id})
        if call.result:
            record_blob(tx, mission.id, "tool.result", call.result)
    for old in tx.notices.all(log=parent.id, on_card=True):
        if not tx.notices.first(log=mission.id, text=old.text):
            tx.notices.add(replace(old, id=0, log=mission.id))


def _reuse_steps(
    tx: Transaction, parent: Mission, mission: Mission, draft: int, old: Crew, new: Crew
) -> None:
    for before, after in zip(old.steps, new.steps, strict=False):
        if before != after:
            return
        if result := tx.steps.first(mission_id=parent.id, draft=draft, name=before.name):
            tx.steps.add(replace(result, id=0, mission_id=mission.id, draft=1))
            record(tx, mission.id, "step.reused", {"step": result.name, "mission": parent.id})
            record_blob(tx, mission.id, "step.output", result.output)


def _why_rejected(tx: Transaction, mission: Mission) -> list[str]:
    """Another try must heed it, and as a part of the thread it would be mere material."""
    approval = deliverable_approval(tx, mission.id)
    votes = tx.votes.all(approval_id=approval.id, choice=Choice.REJECT) if approval else []
    return [tx.load_text(vote.note) for vote in votes if vote.note]


def follow_up(
    ctx: AppContext, tx: Transaction, actor: Actor, parent: Mission, note: str, item: InboxItem
) -> Mission:
    """Do an ended mission's work again, with a note on its result."""
    mission_to_control(tx, actor, parent.id, "revise")
    level = level_for_other_work(tx, audience_of_actor(actor), parent)
    if level < Level.TASK:
        raise Refusal(tr("That was asked for in another chat. Write in its thread, or ask afresh."))
    notes = (*_why_rejected(tx, parent), note)
    changes = (
        *draft_and_changes(tx, parent)[1],
        *(Change(n, latest_text(tx, parent)) for n in notes),
    )
    old = brief_of(tx, parent)
    brief = Brief(
        objective=old.objective,
        request=old.request,
        quotes=old.quotes if level == Level.RECORD else (),
        unvouched=old.unvouched,
        origin=item.address,
        changes=changes,
        approval=old.approval,
        answers=old.answers if level == Level.RECORD else None,
        builds_on_parent=level == Level.RECORD and not tx.files.first(log=item.id),
    )
    mission = create_mission(
        ctx,
        tx,
        find_crew(ctx, tx, parent.crew, Address.parse(item.address)),
        brief,
        actor.person,
        [actor.thread] if actor.thread else [],
        private=actor.direct,
        item=item,
        parent=parent,
        relation="follow_up",
    )
    if level == Level.RECORD:
        _reuse_results(tx, parent, mission)
    start_mission(ctx, tx, mission)
    return mission
