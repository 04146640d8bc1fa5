"""`terminal_exec`: a shell command in a sandbox, and never on the gateway's own account."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from weakref import WeakValueDictionary

from core.base.codec import Json
from core.contracts.tools import Tool, ToolContext, ToolFailed
from core.engine.tools.services import work_folder
from crews.tools.schemas import INTEGER, STRING, arguments_of, object_of, text_up_to
from crews.tools.settings import TerminalSettings
from crews.tools.terminal.backend import Backend
from crews.tools.terminal.bubblewrap import Bubblewrap
from crews.tools.terminal.ssh import Ssh

MAX_COMMAND = 30_000


def choose_backend(settings: TerminalSettings, home: Path, env: Mapping[str, str]) -> Backend:
    if settings.ssh:
        return Ssh(settings, settings.ssh, home, env.get("PATH"))
    return Bubblewrap(settings, home, env.get("PATH"))


def terminal_exec(settings: TerminalSettings, home: Path, env: Mapping[str, str]) -> Tool:
    backend = choose_backend(settings, home, env)
    seconds = settings.timeout.total_seconds()
    turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def run(context: ToolContext, arguments: Json) -> Json:
        command = arguments["command"]
        if backend.unavailable:
            raise ToolFailed(backend.unavailable)
        if re.search(r"[\x00\ud800-\udfff]", command):
            raise ToolFailed(
                "The command holds a character that no shell accepts. Write it escaped."
            )
        folder = "mission-" + re.sub(r"[^A-Za-z0-9]", lambda c: f"_{ord(c[0]):x}_", context.mission)
        archive = backend.archive(folder)
        # Two commands at once would each save the folder without the other's changes.
        async with (
            turns.setdefault(folder, asyncio.Lock()),
            context.use(work_folder, archive) if archive else nullcontext(),
        ):
            outcome = await backend.run(folder, command)
        result: Json = {"exit_code": outcome.exit_code, "output": outcome.output}
        return result | ({"note": outcome.note} if outcome.note else {})

    return Tool(
        name="terminal_exec",
        description=(
            f"Run a shell command (sh) {backend.place}. Files in the working directory stay for "
            f"this mission's later commands. Limits: {seconds:g} s, {settings.output_kb} KiB of "
            f"output, {settings.folder_mb} MiB of files."
        ),
        arguments=arguments_of(command=text_up_to(MAX_COMMAND)),
        result=object_of(exit_code=INTEGER, output=STRING, note=STRING, optional=["note"]),
        run=run,
        gated=True,
        # The back end stops a command itself. This leaves room to wait for the one before it.
        timeout=2 * seconds + 30,
        unavailable=backend.unavailable,
    )
