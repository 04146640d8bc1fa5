"""What `hooks.rules` say of a call, and of each part of a shell command."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from core.approvals.tool_rules import Match, Matches, matching, use_allowance
from core.base.errors import BadRequest, Refusal
from core.base.shell import split
from core.contracts.context import AppContext
from core.contracts.tool_rules import ToolRule
from core.services.hooks.calls import AgentCall
from storage.transaction import Transaction

SETTING = "hooks.rules"
MOST_READINGS = 5000


@dataclass(frozen=True)
class Ruling:
    demands: Matches
    """The denials and policies that apply to the whole or to any part."""
    allowances: tuple[tuple[Match, ...], ...]
    """For each simple command, the rules that allow it. Empty if the parts are not certain."""

    @property
    def allows(self) -> bool:
        stricter = self.demands.denials or self.demands.policies
        return bool(self.allowances and all(self.allowances) and not stricter)


def ruling_on(rules: Sequence[ToolRule], call: AgentCall) -> Ruling:
    """Its time grows with the call, so keep it off the event loop."""
    if (script := call.script) is None:
        found = matching(SETTING, rules, call.tool, call.input)
        return Ruling(found, (found.allowances,))
    parts = split(script)
    if len(parts.readings) > MOST_READINGS:
        raise BadRequest(
            "This command has too many parts to check. Run it in pieces, or write long text with "
            "the tool for files."
        )
    each = {
        text: matching(SETTING, rules, call.tool, call.with_command(text))
        for text in dict.fromkeys((script, *parts.readings))
    }
    demands = Matches(
        denials=_distinct(match for found in each.values() for match in found.denials),
        policies=_distinct(match for found in each.values() for match in found.policies),
        allowances=(),
    )
    # PowerShell quotes and escapes differently, so our split of its commands proves nothing.
    certain = () if call.tool == "PowerShell" else parts.commands
    return Ruling(demands, tuple(each[command].allowances for command in certain))


def _distinct(matches: Iterable[Match]) -> tuple[Match, ...]:
    return tuple({match.name: match for match in matches}.values())


def use_allowances(ctx: AppContext, tx: Transaction, ruling: Ruling) -> tuple[Match, ...]:
    """Counts the call once under each rule that it needs. If one is used up, under none."""
    used: dict[str, Match] = {}
    with suppress(Refusal), tx.savepoint():
        for matches in ruling.allowances:
            if not any(match.name in used for match in matches):
                match = next((one for one in matches if use_allowance(ctx, tx, one)), None)
                if match is None:
                    raise Refusal
                used[match.name] = match
        return tuple(used.values())
    return ()
