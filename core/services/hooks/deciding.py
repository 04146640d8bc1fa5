"""A coding agent's call is allowed, denied or put on a card. Each is a mission with a receipt."""

import asyncio
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from enum import StrEnum, auto

from core.approvals.opening import mission_policy, open_approval
from core.approvals.tool_rules import Match
from core.base.audit import notice, record
from core.base.codec import Json, strings_in
from core.base.errors import BadRequest
from core.base.i18n import tr
from core.base.masking import REMOVED
from core.base.wording import listing
from core.contracts.cards import say
from core.contracts.channels import top_of
from core.contracts.content import DELIVERABLE, Ask, Content
from core.contracts.context import AppContext
from core.contracts.hooks import AGENTS, HOOK_ASKED, HOOK_CREW
from core.contracts.settings import Policies, PolicySettings
from core.contracts.tool_rules import ToolRule
from core.inbox.limits import check_rate
from core.missions.ending import begin_waiting, end_mission
from core.missions.start import create_mission
from core.outbox.queue import post
from core.people.identity import Actor, Scope
from core.people.permissions import require_member, require_scope
from core.receipts.issuing import receipt_url
from core.records.content import Brief, current_content
from core.records.policy import policy_of
from core.records.threads import threads_of
from core.services.approvals import Answer, answer_of, find_approval
from core.services.hooks.calls import AgentCall, as_approved, content_of, masked, summary_of
from core.services.hooks.ruling import Ruling, ruling_on, use_allowances
from core.services.lookup import asker_of
from core.services.tasks import usable_address
from storage.rows import Below
from storage.statuses import ApprovalKind, ApprovalStatus, MissionStatus
from storage.tables.approvals import Approval, ExternalRequest, IdempotencyKey
from storage.tables.missions import Mission
from storage.transaction import Transaction

LONGEST_INPUT = 1 << 20
LONGEST_COMMAND = 100_000
_KIND = ApprovalKind.EXTERNAL
_GRACE = timedelta(seconds=15)
_KEPT_FOR_A_RETRY = timedelta(minutes=10)
_UNANSWERED = (ApprovalStatus.EXPIRED, ApprovalStatus.CANCELLED)


class Verdict(StrEnum):
    ALLOW = auto()
    DENY = auto()
    PENDING = auto()


@dataclass(frozen=True, kw_only=True)
class Decision:
    verdict: Verdict
    reason: str
    """For the agent's model."""
    input: Json | None = None
    """What is allowed in place of the call's own input, after an edit."""
    approval: str | None = None
    mission: str | None = None
    receipt_url: str | None = None


@dataclass(frozen=True, kw_only=True)
class HookRequest:
    call: AgentCall
    patience: timedelta
    """How long the agent waits. Its card is open no longer."""
    takes_edits: bool = False
    """The agent is sure to run an edited input in place of its own."""
    waiting_for: str | None = None
    """The approval of an earlier, pending decision on this very call."""
    giving_up: bool = False


@dataclass(frozen=True)
class _Case:
    """A request, with what was worked out about it before the transaction."""

    actor: Actor
    rules: Sequence[ToolRule]
    request: HookRequest
    call: AgentCall
    shown: AgentCall
    ruling: Ruling

    @property
    def key(self) -> str:
        """The session is stored nowhere, so it salts the hash of content that may be erased."""
        call = self.call
        parts = [asker_of(self.actor), call.session, call.agent, call.to, call.folder, call.tool]
        return hashlib.sha256(
            json.dumps([parts, call.essence], sort_keys=True).encode()
        ).hexdigest()


async def decide_call(
    ctx: AppContext, actor: Actor, rules: Sequence[ToolRule], request: HookRequest
) -> Decision:
    """Ask again while it is pending. An approval allows one call, and is then used up."""
    require_scope(actor, Scope.ASK)
    case = await asyncio.to_thread(_case, ctx, actor, rules, request, request.call)
    return await ctx.write_about(actor.person.id, _decide, case)


def _case(
    ctx: AppContext, actor: Actor, rules: Sequence[ToolRule], request: HookRequest, call: AgentCall
) -> _Case:
    if sum(map(len, strings_in(call.input))) > LONGEST_INPUT:
        raise BadRequest(f"The call is over {LONGEST_INPUT >> 20} MB. Do it in smaller steps.")
    if len(call.script or "") > LONGEST_COMMAND:
        raise BadRequest(
            f"The command is over {LONGEST_COMMAND:,} characters. Write long text with the tool "
            "for files."
        )
    if call.tool == "Bash" and not (call.command or "").strip():
        raise BadRequest("The call of Bash has no command. Give one, as text or a list of words.")
    shown = masked(ctx.services.masker, call)
    return _Case(actor, rules, request, call, shown, ruling_on(rules, call))


def _decide(ctx: AppContext, tx: Transaction, case: _Case) -> Decision:
    require_member(ctx, tx, case.actor)
    usable_address(ctx, tx, case.actor, case.call.to)
    tx.idempotency_keys.remove(expires_at=Below(tx.now))
    held = tx.idempotency_keys.get(case.key)
    approval = tx.approvals.need(held.subject) if held else None
    if case.request.giving_up:
        if approval and approval.status == ApprovalStatus.PENDING:
            _withdraw(ctx, tx, case, approval)
        return Decision(verdict=Verdict.DENY, reason="The request was withdrawn.")
    if approval and (decision := _from_its_card(ctx, tx, case, approval)):
        return decision
    if not approval and case.request.waiting_for:
        # The same call, made twice at once, shares a card. Only one of the two may use its yes.
        answer = answer_of(ctx, tx, find_approval(tx, case.actor, case.request.waiting_for))
        if answer.status not in (ApprovalStatus.APPROVED, ApprovalStatus.PENDING):
            return _about(answer, Verdict.DENY, _why_not(answer))
    if denials := case.ruling.demands.denials:
        return _by_rule(ctx, tx, case, Verdict.DENY, denials)
    if case.ruling.allows and (used := use_allowances(ctx, tx, case.ruling)):
        return _by_rule(ctx, tx, case, Verdict.ALLOW, used)
    return _ask(ctx, tx, case, case.key)


def _from_its_card(
    ctx: AppContext, tx: Transaction, case: _Case, approval: Approval
) -> Decision | None:
    """None if the card has lapsed, and the call is a new one."""
    answer = answer_of(ctx, tx, approval)
    if answer.undelivered:
        _withdraw(ctx, tx, case, approval)
        return _about(answer, Verdict.DENY, answer.undelivered)
    if answer.status == ApprovalStatus.PENDING:
        return _pending(case, approval)
    tx.idempotency_keys.remove(id=case.key)
    lapsed = answer.status in _UNANSWERED and case.request.waiting_for != approval.id
    if lapsed or answer.body is None:
        return None
    if not answer.approved:
        return _about(answer, Verdict.DENY, _why_not(answer))
    return _after_approval(ctx, tx, case, approval, answer)


def _after_approval(
    ctx: AppContext, tx: Transaction, case: _Case, approval: Approval, answer: Answer
) -> Decision:
    """What was signed meets the rules again: it may have been edited, and they may have changed."""
    call = as_approved(case.call, case.shown, current_content(tx, approval))
    edited, mission = call is not case.call, tx.missions.need(approval.mission_id)
    signed = _case(ctx, case.actor, case.rules, case.request, call) if edited else case
    if denials := signed.ruling.demands.denials:
        text = tr("This was not run after all, because {rule} forbids it.", rule=denials[0].name)
        for thread in threads_of(tx, mission.id):
            post(ctx, tx, thread, say(text), mission=mission.id)
        return _by_rule(ctx, tx, signed, Verdict.DENY, denials)
    who, spelled = listing(answer.approved_by), json.dumps(call.input, ensure_ascii=False)
    changed = f"The team edited this call, and {who} approved this input instead: {spelled}"
    if edited and REMOVED in spelled:
        return _about(answer, Verdict.DENY, f"{changed}\nPut the secret back, and ask again.")
    if not _was_strict_enough(ctx, tx, signed, mission, approval):
        return _ask(ctx, tx, signed, case.key, after=mission)
    if not edited:
        return _about(answer, Verdict.ALLOW, f"Approved by {who}.")
    if case.request.takes_edits:
        return replace(_about(answer, Verdict.ALLOW, changed), input=call.input)
    _hold(tx, signed.key, approval, _KEPT_FOR_A_RETRY)
    return _about(answer, Verdict.DENY, f"{changed}\nMake exactly that call, and it is allowed.")


def _was_strict_enough(
    ctx: AppContext, tx: Transaction, case: _Case, mission: Mission, approval: Approval
) -> bool:
    needed = mission_policy(ctx, tx, mission, _ask_for(ctx, case, Content(body="")))
    met = policy_of(approval)
    return (
        {*needed.roles} <= {*met.roles}
        and needed.quorum <= met.quorum
        and (needed.self_approval or not met.self_approval)
        and (not approval.escalated or needed.escalate_to == met.escalate_to)
    )


def _ask_for(ctx: AppContext, case: _Case, content: Content) -> Ask:
    policies: list[Policies] = [*case.ruling.demands.tightening]
    policies.append({"default": PolicySettings(expires=case.request.patience + _GRACE)})
    if of_tool_calls := ctx.settings.approvals.get("TOOL_CALL"):
        policies.append({"default": of_tool_calls})
    return Ask(key=DELIVERABLE, kind=_KIND, content=content, policies=tuple(policies))


def _ask(
    ctx: AppContext, tx: Transaction, case: _Case, key: str, after: Mission | None = None
) -> Decision:
    """Whoever edited the card of `after` counts as an author of this one too."""
    check_rate(ctx, tx, case.actor.person.id)
    why = _why_asked(case.ruling)
    content = content_of(case.call, case.shown, case.actor.token, why)
    if len(content.text) > (most := ctx.settings.limits.message_characters):
        raise BadRequest(
            f"This call needs an approval, and a card holds {most:,} characters. Do it in smaller "
            "steps."
        )
    address = usable_address(ctx, tx, case.actor, case.call.to)
    brief = Brief(objective=summary_of(case.shown), request="", origin=str(address))
    mission = create_mission(
        ctx,
        tx,
        _KIND.lower(),
        brief,
        case.actor.person,
        [top_of(ctx, address)],
        private=False,
        parent=after,
        relation="follow_up" if after else None,
    )
    tx.external_requests.add(
        ExternalRequest(id=mission.id, asker=asker_of(case.actor), callback=None)
    )
    _record(tx, mission, case, HOOK_ASKED, case.ruling.demands.policies)
    for reason in why or [tr("No rule allows or denies this.")]:
        notice(tx, mission.id, "low", reason)
    approval = open_approval(ctx, tx, mission, _ask_for(ctx, case, content), post_now=False)
    begin_waiting(ctx, tx, mission.id, "Waiting for a decision.")
    _hold(tx, key, approval, case.request.patience + _KEPT_FOR_A_RETRY)
    return _pending(case, approval)


def _why_asked(ruling: Ruling) -> tuple[str, ...]:
    if policies := ruling.demands.policies:
        return tuple(tr("{rule} asks for this approval.", rule=one.name) for one in policies)
    if ruling.allows:
        return (tr("A rule allows this, but has reached its limit for today."),)
    if not ruling.allowances:
        return (tr("I cannot tell for certain what this command runs, so no rule can allow it."),)
    return ()


def _hold(tx: Transaction, key: str, approval: Approval, time: timedelta) -> None:
    """The same call finds this approval again, also after a restart of either side."""
    tx.idempotency_keys.remove(id=key)
    tx.idempotency_keys.add(
        IdempotencyKey(id=key, fingerprint="", subject=approval.id, expires_at=tx.now + time)
    )


def _withdraw(ctx: AppContext, tx: Transaction, case: _Case, approval: Approval) -> None:
    tx.idempotency_keys.remove(id=case.key)
    text = tr("{agent} no longer waits for this, so it was not run.", agent=AGENTS[case.call.agent])
    status = MissionStatus.CANCELLED
    end_mission(ctx, tx, approval.mission_id, status, say(text), reason="withdrawn")


def _by_rule(
    ctx: AppContext, tx: Transaction, case: _Case, verdict: Verdict, matches: Sequence[Match]
) -> Decision:
    brief = Brief(objective=summary_of(case.shown), request="")
    mission = create_mission(ctx, tx, HOOK_CREW, brief, case.actor.person, [], private=False)
    allowed, names = verdict == Verdict.ALLOW, listing(match.name for match in matches)
    reason = f"{'Allowed' if allowed else 'Denied'} by {names}."
    if all(match.failed for match in matches):
        reason += " Its `when` could not be worked out for this call, which counts as true."
    _record(tx, mission, case, "hook.allowed" if allowed else "hook.denied", matches)
    notice(tx, mission.id, "low", reason)
    status = MissionStatus.COMPLETED if allowed else MissionStatus.REJECTED
    end_mission(ctx, tx, mission.id, status, None, reason=reason)
    url = receipt_url(ctx, mission)
    return Decision(verdict=verdict, reason=reason, mission=mission.id, receipt_url=url)


def _record(
    tx: Transaction, mission: Mission, case: _Case, kind: str, matches: Sequence[Match]
) -> None:
    shown, actor = case.shown, case.actor
    rules = {one.name: one.rule.model_dump(mode="json", exclude_unset=True) for one in matches}
    details = {"agent": shown.agent, "tool": shown.tool, "input": shown.input, "rules": rules}
    details |= {"folder": shown.folder, "door": actor.door, "token": actor.token}
    record(tx, mission.id, kind, details)


def _pending(case: _Case, approval: Approval) -> Decision:
    reason = f"Approval {approval.id} waits for a decision in {case.call.to}."
    return Decision(
        verdict=Verdict.PENDING, reason=reason, approval=approval.id, mission=approval.mission_id
    )


def _about(answer: Answer, verdict: Verdict, reason: str) -> Decision:
    url = answer.receipt.url if answer.receipt else None
    return Decision(
        verdict=verdict, reason=reason, approval=answer.id, mission=answer.mission, receipt_url=url
    )


def _why_not(answer: Answer) -> str:
    who, note = listing(answer.decided_by), f" The note: {answer.note}" if answer.note else ""
    return {
        ApprovalStatus.REJECTED: f"Rejected by {who}.{note}",
        ApprovalStatus.NEEDS_CHANGES: f"Changes requested by {who}.{note}",
        ApprovalStatus.EXPIRED: "The card expired without a decision.",
        ApprovalStatus.CANCELLED: "The card was withdrawn or stopped.",
    }[answer.status]
