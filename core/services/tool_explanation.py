"""What the gate would do with a call, and why. Nothing runs, and nothing is counted."""

from dataclasses import dataclass
from typing import Literal

from core.approvals.standing import chat_at
from core.base.codec import Json
from core.base.errors import Refusal
from core.base.json_schema import schema_errors
from core.contracts.addresses import Address
from core.contracts.channels import channel_settings
from core.contracts.context import AppContext
from core.contracts.tools import Tool, ToolFailed
from core.engine.tools.rules import Caller, Refused, names_tool, policies_of_crews, rule_on
from core.missions.start import find_crew
from core.people.identity import Actor, everyone
from core.records.content import TOOL_CALL_CREW
from core.records.policy import Policy, flaw_of, policy_for, tightened
from storage.statuses import ApprovalKind
from storage.transaction import Transaction

_KIND = ApprovalKind.TOOL_CALL


@dataclass(frozen=True)
class Explanation:
    outcome: Literal["run", "ask", "deny"]
    reasons: tuple[str, ...]
    basis: Json | None = None
    policy: Policy | None = None


def explain_call(
    ctx: AppContext,
    tx: Transaction,
    actor: Actor,
    tool: Tool,
    arguments: Json,
    crew_name: str = "",
    address: Address | None = None,
) -> Explanation:
    """As if the actor asked. Raises `Refusal` for a call that would not get as far as the rules."""
    if tool.unavailable:
        raise Refusal(f"{tool.name} is not available. {tool.unavailable}")
    arguments = ctx.services.masker.mask_json(arguments)
    if errors := schema_errors(arguments, {"type": "object", **tool.arguments}):
        raise Refusal(f"The arguments do not fit: {'; '.join(errors[:5])}")
    crew = find_crew(ctx, tx, crew_name, address) if crew_name else None

    def caller() -> Caller:
        later = crew.after_approval.steps if crew and crew.after_approval else ()
        named = crew and any(names_tool(step, tool.name) for step in (*crew.steps, *later))
        stricter = [
            *(() if named else policies_of_crews(ctx, tool.name, _KIND)),
            crew.approvals if crew else {},
            channel_settings(ctx, tx, address).approvals,
        ]
        return Caller(
            person=actor.person.id,
            crew=crew.name if crew else TOOL_CALL_CREW,
            chat=chat_at(ctx, tx, address) if address else "",
            is_outsider=False,
            policy=policy_for(ctx, _KIND, stricter),
        )

    try:
        ruling = rule_on(ctx, tx, tool, arguments, caller)
    except Refused as denial:
        return Explanation("deny", (str(denial),), denial.basis)
    except ToolFailed as error:
        raise Refusal(str(error)) from error
    reasons = [_own_need(ctx, tool), *ruling.reasons]
    if not ruling.needs_approval:
        if any(name in arguments for name in tool.url_arguments):
            reasons.append(
                "A web address that a model made up would need an approval all the same."
            )
        return Explanation("run", tuple(reasons), ruling.basis)
    usual = caller().policy
    if usual != policy_for(ctx, _KIND):
        reasons.append("A crew or the chat changes the team's policy for it.")
    policy = tightened(usual, _KIND, ruling.policies)
    if flaw := flaw_of(policy, everyone(ctx, tx)):
        reasons.append(f"Nobody could approve it: {flaw}")
    return Explanation("ask", tuple(reasons), ruling.basis, policy)


def _own_need(ctx: AppContext, tool: Tool) -> str:
    if ctx.services.tool_rules.always_gates(tool.name):
        return f"tools.gated names {tool.name}."
    return f"By itself, {tool.name} needs {'an' if tool.gated else 'no'} approval."
