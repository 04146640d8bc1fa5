"""Findings, for a person at a terminal."""

import shutil
import sys
import textwrap
from collections.abc import Sequence

import typer

from core.base.screening import show_invisible
from core.base.wording import counted
from core.contracts.checks import Finding, Verdict

_COLOURS = {Verdict.OK: "green", Verdict.WARNING: "yellow", Verdict.FAILED: "red"}


def wrapped(text: str, indent: int = 0) -> str:
    """All lines but the first are indented. A link stays whole, so that it can be opened."""
    room = max(shutil.get_terminal_size().columns - indent - 1, 40)
    lines = show_invisible(text).split("\n")
    if sys.stdout.isatty():
        wrapper = textwrap.TextWrapper(room, break_long_words=False, break_on_hyphens=False)
        lines = [part for line in lines for part in wrapper.wrap(line) or [""]]
    return ("\n" + " " * indent).join(lines)


def print_findings(findings: Sequence[Finding], *, with_ids: bool = True) -> None:
    width = max(len(finding.id) for finding in findings) + 2 if with_ids else 0
    for finding in findings:
        status = typer.style(f"{finding.status.lower():<9}", fg=_COLOURS.get(finding.status))
        name = show_invisible(finding.id).ljust(width) if with_ids else ""
        between = " " if finding.status == Verdict.OFF else "\n→ "
        text = between.join(filter(None, [finding.detail, finding.remedy]))
        typer.echo(f"{status}{name}{wrapped(text, 9 + width)}")


def any_failed(findings: Sequence[Finding]) -> bool:
    return any(finding.status == Verdict.FAILED for finding in findings)


def summary(findings: Sequence[Finding]) -> str:
    statuses = [finding.status for finding in findings]
    failed, warnings = statuses.count(Verdict.FAILED), statuses.count(Verdict.WARNING)
    outcome = f"{counted(failed, 'check')} failed" if failed else "Nothing failed"
    return f"{outcome}, with {counted(warnings, 'warning')}." if warnings else f"{outcome}."
