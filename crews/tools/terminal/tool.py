"""`terminal_exec`: a shell command in a sandbox, and never on the gateway's own account."""

import asyncio
import io
import re
import tarfile
import tempfile
from collections.abc import Mapping
from contextlib import AsyncExitStack, nullcontext
from pathlib import Path
from weakref import WeakValueDictionary

from core.base.codec import Json
from core.contracts.tools import Tool, ToolContext, ToolFailed
from core.engine.tools.services import work_folder
from crews.tools.schemas import INTEGER, STRING, arguments_of, array_of, object_of, text_up_to
from crews.tools.terminal.backend import Backend, Outcome
from crews.tools.terminal.bubblewrap import Bubblewrap
from crews.tools.terminal.files import MAX_FILES, pack_inputs, post_outputs
from crews.tools.terminal.settings import TerminalSettings
from crews.tools.terminal.ssh import Ssh

MAX_COMMAND = 30_000


def choose_backend(settings: TerminalSettings, home: Path, env: Mapping[str, str]) -> Backend:
    if settings.ssh:
        return Ssh(settings, settings.ssh, home, env.get("PATH"))
    return Bubblewrap(settings, home, env.get("PATH"))


async def try_backend(backend: Backend, folder: str) -> Outcome:
    """Runs the simplest command, with no files."""
    outcome = await backend.run(folder, "true", io.BytesIO(bytes(tarfile.RECORDSIZE)))
    if outcome.outputs:
        outcome.outputs.close()
    return outcome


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
        async with turns.setdefault(folder, asyncio.Lock()), AsyncExitStack() as stack:
            inputs = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            # The other half is for the command's own files.
            known, notes = await pack_inputs(context, inputs, (settings.folder_mb << 20) // 2)
            async with context.use(work_folder, archive) if archive else nullcontext():
                outcome = await backend.run(folder, command, inputs)
                outputs = outcome.outputs and stack.enter_context(outcome.outputs)
            files, unsent = await post_outputs(context, outputs, known) if outputs else ([], [])
        note = " ".join(filter(None, (outcome.note, *notes, *unsent)))
        extras = {key: value for key, value in (("files", files), ("note", note)) if value}
        return {"exit_code": outcome.exit_code, "output": outcome.output, **extras}

    return Tool(
        name="terminal_exec",
        description=(
            f"Run a shell command (sh) {backend.place}. Files in the working directory stay for "
            f"this mission's later commands. The thread's files are in in/. Up to {MAX_FILES} "
            "new or changed files in out/ are posted to the thread. "
            f"Limits: {seconds:g} s, {settings.output_kb} KiB of output, "
            f"{settings.folder_mb} MiB of files."
        ),
        arguments=arguments_of(command=text_up_to(MAX_COMMAND)),
        result=object_of(
            exit_code=INTEGER,
            output=STRING,
            files=array_of(STRING),
            note=STRING,
            optional=["files", "note"],
        ),
        run=run,
        gated=True,
        # The back end stops a command itself. This leaves room to wait for the one before it.
        timeout=2 * seconds + 90,
        unavailable=backend.unavailable,
    )
