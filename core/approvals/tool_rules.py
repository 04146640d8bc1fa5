"""Which of a list of rules apply to a call, what its card says of them, and edits under them."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from core.approvals.arguments import with_defaults
from core.base.codec import Json, encode
from core.base.conditions import holds
from core.base.errors import Refusal
from core.base.i18n import joined, tr, trn
from core.base.wording import excerpt
from core.contracts.content import DELIVERABLE, Content
from core.contracts.context import AppContext
from core.contracts.settings import Policies, PolicySettings
from core.contracts.tool_rules import ToolRule
from core.records.content import current_content
from core.records.daily_uses import count_use
from core.records.policy import policy_of, tightened
from storage.statuses import ApprovalKind
from storage.tables.approvals import Approval
from storage.transaction import Transaction

TOOL_RULES = "tools.rules"
WHY, MAY_STAND = "why", "may_stand"
"""In the `data` of a call's content: our reasons to ask, and if the like may be allowed too."""
_NO_LOOSER = tr("A rule applied to an earlier revision, and no edit lowers what a card needs.")


@dataclass(frozen=True)
class Match:
    name: str
    """Its place in config.yaml, counted from 1, as in tools.rules.2."""
    rule: ToolRule
    failed: bool = False
    """Its `when` could not be worked out, so the stricter outcome applies."""


@dataclass(frozen=True)
class Matches:
    """A denial wins over a policy, and a policy over an allowance."""

    denials: tuple[Match, ...]
    policies: tuple[Match, ...]
    allowances: tuple[Match, ...]

    @property
    def tightening(self) -> tuple[Policies, ...]:
        demands = (match.rule.then for match in self.policies)
        return tuple({"default": one} for one in demands if isinstance(one, PolicySettings))


def matching(setting: str, rules: Sequence[ToolRule], tool: str, arguments: Json) -> Matches:
    """`setting` is where the rules stand, such as tools.rules."""
    named = [(n, rule) for n, rule in enumerate(rules, 1) if fnmatchcase(tool, rule.tool)]
    comparable = not any(rule.when for _, rule in named) or _is_finite(arguments)
    found = []
    for number, rule in named:
        applies = holds(rule.when, arguments) if comparable or not rule.when else None
        if applies or (applies is None and rule.then != "allow"):
            found.append(Match(f"{setting}.{number}", rule, failed=applies is None))
    return Matches(
        denials=tuple(one for one in found if one.rule.then == "deny"),
        policies=tuple(one for one in found if isinstance(one.rule.then, PolicySettings)),
        allowances=tuple(one for one in found if one.rule.then == "allow"),
    )


def _is_finite(arguments: Json) -> bool:
    """NaN is neither over a limit nor under it, and so would slip past every rule."""
    try:
        json.dumps(arguments, allow_nan=False)
    except ValueError:
        return False
    return True


def why_it_applies(match: Match) -> str:
    if match.failed:
        words = tr("The rule {rule} cannot be worked out for this call, so it applies.")
    elif match.rule.when:
        words = tr("The rule {rule} applies, because {condition}.")
    else:
        words = tr("The rule {rule} applies to every call of this tool.")
    condition = match.rule.when.strip()
    if condition.count("{{") == 1:
        condition = condition.removeprefix("{{").removesuffix("}}")
    return words.format(rule=match.name, condition=excerpt(condition, 200))


def why_it_asks(match: Match) -> str:
    """For a rule with a policy."""
    policy, said = match.rule.then, [why_it_applies(match)]
    assert isinstance(policy, PolicySettings)
    count = policy.quorum
    if "role" in policy.model_fields_set:
        said.append(
            trn(
                "It asks for {n} person with the {role} role.",
                "It asks for {n} people with the {role} role.",
                count,
                role=policy.role,
            )
        )
    else:
        said.append(trn("It asks for {n} approval.", "It asks for {n} approvals.", count))
    if not policy.self_approval:
        said.append(tr("Whoever asked for this or edited it cannot approve it."))
    return joined(" ", said)


def edited_under_rules(
    ctx: AppContext, tx: Transaction, approval: Approval, edited: Content
) -> tuple[Approval, Content]:
    """Tightens the approval to what the edited arguments need. Raises `Refusal` if they are denied.

    Only the gate has the tool, and so its own conversions. It rules again after the approval, and
    a `when` that fails here is left to it.
    """
    if approval.kind != ApprovalKind.TOOL_CALL or approval.key == DELIVERABLE:
        return approval, edited
    before, found = (_met_by(ctx, one) for one in (current_content(tx, approval), edited))
    if denial := next((one for one in found.denials if not one.failed), None):
        refused = tr("Nothing was changed, because the team does not allow that call.")
        raise Refusal(refused + " " + why_it_applies(denial))
    sure = replace(found, policies=tuple(one for one in found.policies if not one.failed))
    policy = tightened(policy_of(approval), approval.kind, sure.tightening)
    escalated = approval.escalated and bool(policy.escalate_to)
    tx.approvals.update(
        approval.id, policy=encode(policy), escalated=escalated, deciders=policy.deciders(escalated)
    )
    data, why = edited.data or {}, [why_it_asks(one) for one in sure.policies]
    left_behind = {one.name for one in before.policies} - {one.name for one in found.policies}
    if left_behind or _NO_LOOSER in data.get(WHY, ()):
        why.append(_NO_LOOSER)
    return tx.approvals.need(approval.id), replace(edited, data=data | {WHY: why})


def _met_by(ctx: AppContext, call: Content) -> Matches:
    arguments = with_defaults(call.arguments or {}, call.schema or {})
    return matching(TOOL_RULES, ctx.services.tool_rules.rules, dict(call.fields)["Tool"], arguments)


def allowance_key(match: Match) -> str:
    """Not by its number, or moving a rule in the list would start its count afresh."""
    rule, setting = match.rule, match.name.rpartition(".")[0]
    return hashlib.sha256(f"{setting}\n{rule.tool}\n{rule.when}".encode()).hexdigest()[:24]


def use_allowance(ctx: AppContext, tx: Transaction, match: Match) -> bool:
    """Counts one call. False, and nothing is counted, once the rule has had its `per_day`."""
    most = match.rule.per_day
    return most == "unlimited" or count_use(ctx, tx, allowance_key(match), most)
