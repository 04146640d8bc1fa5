"""What a person types at a terminal, or in their own editor. Waiting for it can be cancelled."""

import asyncio
import os
import shlex
import sys
import tempfile
import termios
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from core.base.errors import Refusal
from core.base.screening import show_invisible
from core.contracts.events import Input, inputs_as_text, values_from_text


def is_interactive() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stdout))


async def read_line(prompt: str) -> str | None:
    """None at the end of input."""
    loop, source = asyncio.get_running_loop(), sys.stdin.fileno()
    typed = asyncio.Event()
    print(show_invisible(prompt), end=" ", flush=True)
    loop.add_reader(source, typed.set)
    line = b""
    try:
        await typed.wait()
        line = os.read(source, 1 << 16)
    except asyncio.CancelledError:
        # What was half typed for this question must not answer the next one.
        termios.tcflush(source, termios.TCIFLUSH)
        raise
    finally:
        loop.remove_reader(source)
        if not line.endswith(b"\n"):
            print()
    return line.decode(errors="replace").strip() if line else None


def keys_for(labels: Sequence[str]) -> dict[str, str]:
    """A letter for each label: the first of its initials, or else of its letters, that is free."""
    keys: dict[str, str] = {}
    for number, label in enumerate(labels, 1):
        words = label.lower().split()
        letters = [*(word[0] for word in words), *"".join(words)]
        free = (letter for letter in letters if letter.isalpha() and letter not in keys)
        keys[next(free, str(number))] = label
    return keys


async def choose(labels: Sequence[str]) -> str | None:
    """Enter alone chooses nothing, so that a stray key decides nothing. None at end of input."""
    keys = keys_for(labels)
    known = keys | {label.lower(): label for label in labels}
    menu = "  ".join(f"[{key}] {label}" for key, label in keys.items())
    while (answer := await read_line(f"{menu} >")) is not None:
        if answer.lower() in known:
            return known[answer.lower()]
    return None


@asynccontextmanager
async def edited(inputs: Sequence[Input]) -> AsyncIterator[dict[str, str]]:
    """The values as saved. If the block refuses them, the file stays and the refusal names it."""
    handle, name = tempfile.mkstemp(prefix="countersign-", suffix=".txt")
    path, before = Path(name), inputs_as_text(inputs).encode()
    with os.fdopen(handle, "wb") as file:
        file.write(before)
    try:
        await _run_editor(path)
        yield values_from_text(_saved(path), inputs)
    except Refusal as refusal:
        if path.exists() and path.read_bytes().strip() not in (b"", before.strip()):
            raise Refusal(f"{refusal}\nWhat you wrote is kept in {path}.") from refusal
        path.unlink(missing_ok=True)
        raise
    path.unlink(missing_ok=True)


async def _run_editor(path: Path) -> None:
    command = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip() or "vi"
    try:
        editor = await asyncio.create_subprocess_exec(*shlex.split(command), path)
    except (OSError, ValueError) as error:
        raise Refusal(f"The editor {command} did not start. Set EDITOR to one.") from error
    if status := await editor.wait():
        raise Refusal(f"The editor ended with status {status}, so the draft stays as it is.")


def _saved(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise Refusal("The editor saved no UTF-8 text, so the draft stays as it is.") from error
