"""The browser and the sandbox, each started once.

Both are optional, so one that does not work is a failure only where the settings ask for it.
"""

from collections.abc import Mapping
from pathlib import Path

from core.contracts.checks import Finding, Verdict, explained
from core.contracts.tools import ToolFailed
from crews.tools.settings import TerminalSettings
from crews.tools.terminal import choose_backend
from crews.tools.terminal.bubblewrap import discard_work
from crews.tools.web.chromium import Chromium


async def check_browser(env: Mapping[str, str]) -> list[Finding]:
    chromium, asked_for = Chromium(env), "COUNTERSIGN_CHROMIUM" in env
    if chromium.unavailable:
        status = Verdict.FAILED if asked_for else Verdict.OFF
        return [explained("browser", chromium.unavailable, status)]
    try:
        async with chromium.open(None) as browsing, browsing.profile() as profile:
            await profile.new_page()
    except ToolFailed as error:
        status = Verdict.FAILED if asked_for else Verdict.WARNING
        remedy = "Install Chromium again, or set COUNTERSIGN_CHROMIUM to one that works."
        return [Finding("browser", status, str(error), remedy)]
    return [Finding("browser", Verdict.OK, "Chromium starts and opens a page.")]


async def check_sandbox(
    settings: TerminalSettings, home: Path, env: Mapping[str, str]
) -> list[Finding]:
    backend = choose_backend(settings, home, env)
    if backend.unavailable:
        status = Verdict.FAILED if settings.ssh else Verdict.OFF
        return [explained("sandbox", backend.unavailable, status)]
    status = Verdict.FAILED if settings.ssh else Verdict.WARNING
    try:
        outcome = await backend.run("mission-doctor", "true")
    except ToolFailed as error:
        return [explained("sandbox", error, status)]
    finally:
        discard_work(home, "doctor")
    if outcome.exit_code:
        problem = f"The simplest command ended with status {outcome.exit_code}. {outcome.output}"
        remedy = "Check the limits under tools.terminal in config.yaml."
        return [Finding("sandbox", status, problem.strip(), remedy)]
    return [Finding("sandbox", Verdict.OK, f"Commands run {backend.place}.")]
