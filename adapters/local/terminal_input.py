"""What a person types at a terminal. Waiting for it can be cancelled, and blocks no other task."""

import asyncio
import os
import sys
import termios
from collections.abc import Sequence

from core.screening import show_invisible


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
