"""`terminal_exec`: a shell command in a sandbox, and never on the gateway's own account."""

import asyncio
import re
import tempfile
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from weakref import WeakValueDictionary

from core.base.codec import Json
from core.contracts.tools import Tool, ToolContext, ToolFailed
from core.engine.tools.services import work_folder
from crews.tools.schemas import INTEGER, STRING, arguments_of, array_of, object_of, text_up_to
from crews.tools.terminal.apptainer import Apptainer
from crews.tools.terminal.backend import REMOVAL_SECONDS, Backend
from crews.tools.terminal.bubblewrap import Bubblewrap
from crews.tools.terminal.daytona import Daytona
from crews.tools.terminal.docker import Docker
from crews.tools.terminal.execution import TRANSFER_SECONDS
from crews.tools.terminal.files import MAX_FILES, pack_inputs, post_outputs
from crews.tools.terminal.folders import Outcome, archive_of, discard_work, no_files, run_in_folder
from crews.tools.terminal.modal import Modal
from crews.tools.terminal.settings import TerminalSettings
from crews.tools.terminal.ssh import Ssh
from crews.tools.terminal.vercel import Vercel

MAX_COMMAND = 30_000
BACKENDS: dict[str, type[Backend]] = {
    "bubblewrap": Bubblewrap,
    "ssh": Ssh,
    "docker": Docker,
    "apptainer": Apptainer,
    "modal": Modal,
    "daytona": Daytona,
    "vercel": Vercel,
}


def choose_backend(settings: TerminalSettings, home: Path, env: Mapping[str, str]) -> Backend:
    return BACKENDS[settings.backend](settings, home, env)


async def try_backend(backend: Backend) -> Outcome:
    """Runs the simplest command, with no files."""
    try:
        outcome = await run_in_folder(backend, "mission-doctor", "true", no_files())
    finally:
        discard_work(backend.home, "doctor")
    if outcome.outputs:
        outcome.outputs.close()
    return outcome


def terminal_exec(settings: TerminalSettings, home: Path, env: Mapping[str, str]) -> Tool:
    backend = choose_backend(settings, home, env)
    unavailable = backend.missing()
    seconds = settings.timeout.total_seconds()
    turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def run(context: ToolContext, arguments: Json) -> Json:
        command = arguments["command"]
        if unavailable:
            raise ToolFailed(unavailable)
        if re.search(r"[\x00\ud800-\udfff]", command):
            raise ToolFailed(
                "The command holds a character that no shell accepts. Write it escaped."
            )
        folder = "mission-" + re.sub(r"[^A-Za-z0-9]", lambda c: f"_{ord(c[0]):x}_", context.mission)
        # Two commands at once would each save the folder without the other's changes.
        async with turns.setdefault(folder, asyncio.Lock()), AsyncExitStack() as stack:
            inputs = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            # The other half is for the command's own files.
            known, notes = await pack_inputs(context, inputs, (settings.folder_mb << 20) // 2)
            async with context.use(work_folder, archive_of(home, folder)):
                outcome = await run_in_folder(backend, folder, command, inputs)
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
        timeout=2 * (seconds + 2 * TRANSFER_SECONDS + REMOVAL_SECONDS),
        unavailable=unavailable,
    )
