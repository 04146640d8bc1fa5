"""Finds rules in `tools.rules` and `hooks.rules` that can never apply, or that nobody can meet."""

from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from core.base.conditions import EVERY_ARGUMENT, holds, names_in
from core.base.wording import listing
from core.base.yaml_file import suggestion
from core.contracts.context import AppContext
from core.contracts.settings import PolicySettings
from core.contracts.tool_rules import ToolRule
from core.contracts.tools import Tool
from core.people.identity import everyone
from core.records.policy import flaw_of, policy_for
from gateway.config import Config
from storage.statuses import ApprovalKind
from storage.transaction import Transaction


def idle_rules(config: Config, tools: Mapping[str, Tool]) -> Iterator[str]:
    """A rule that names no tool is among the toolbox's problems, with the other misspelt names."""
    yield from _idle("tools.rules", config.tools.rules, tools, config.tools.gated)
    yield from _idle("hooks.rules", config.hooks.rules, {}, ())


def _idle(
    setting: str, rules: Sequence[ToolRule], tools: Mapping[str, Tool], gated: Sequence[str]
) -> Iterator[str]:
    for number, rule in enumerate(rules, 1):
        name = f"{setting}.{number}"
        own = [tool for tool in tools.values() if fnmatchcase(tool.name, rule.tool)]
        names = [tool.name for tool in own] or [rule.tool]
        yield from _unknown_arguments(name, rule, own)
        if not names_in(rule.when) and holds(rule.when, {}) is False:
            yield f"{name} never applies, because its `when` is always false. Correct or remove it."
        if rule.then == "allow" and rule.per_day == 0:
            yield f"{name} never applies, because its per_day is 0. Raise that, or remove the rule."
        stronger = {
            f"{setting}.{at}": [other.tool]
            for at, other in enumerate(rules, 1)
            if _strength(other) > _strength(rule) and _is_unconditional(other)
        }
        stronger |= {"tools.gated": [*gated]} if rule.then == "allow" else {}
        winners = [
            next((key for key, patterns in stronger.items() if _takes_in(patterns, one)), "")
            for one in names
        ]
        if all(winners):
            yield (
                f"{name} never applies, because it always loses to {listing(sorted({*winners}))}. "
                "Narrow that, or remove the rule."
            )


def _strength(rule: ToolRule) -> int:
    return 1 if isinstance(rule.then, PolicySettings) else {"allow": 0, "deny": 2}[rule.then]


def _is_unconditional(rule: ToolRule) -> bool:
    return not names_in(rule.when) and holds(rule.when, {}) is not False


def _takes_in(patterns: Sequence[str], name: str) -> bool:
    """The name may be a pattern itself. Only a star is sure to match all that a star does."""
    plain = not {*"*?["} & {*name}
    return any(
        one == name or (fnmatchcase(name, one) and (plain or not {*"?["} & {*one}))
        for one in patterns
    )


def _unknown_arguments(name: str, rule: ToolRule, tools: Sequence[Tool]) -> Iterator[str]:
    schemas = [tool.arguments for tool in tools]
    if not schemas or any("properties" not in s or s.get("additionalProperties") for s in schemas):
        return
    known = sorted({argument for schema in schemas for argument in schema["properties"]})
    for unknown in sorted(names_in(rule.when) - {*known, EVERY_ARGUMENT}):
        hint = suggestion(unknown, known)
        yield f"{name} reads {unknown}, which is not an argument of {rule.tool}. {hint}"


def unmeetable_rules(ctx: AppContext, tx: Transaction, config: Config) -> Iterator[str]:
    people = everyone(ctx, tx)
    for setting, rules, kind in (
        ("tools.rules", config.tools.rules, ApprovalKind.TOOL_CALL),
        ("hooks.rules", config.hooks.rules, ApprovalKind.EXTERNAL),
    ):
        for number, rule in enumerate(rules, 1):
            if isinstance(rule.then, PolicySettings) and (
                flaw := flaw_of(policy_for(ctx, kind, [{"default": rule.then}]), people)
            ):
                yield f"{setting}.{number} can never be met: {flaw}"
