"""Cards in a terminal, and what a person types there or in their own editor.

Control characters are spelled out, so text cannot steer the terminal. A wait for input can be
cancelled.
"""

import asyncio
import os
import shlex
import sys
import tempfile
import termios
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext
from pathlib import Path

from rich.console import Console
from rich.text import Text as RichText

from adapters.markup import Dialect, render_block, render_line
from core.base.errors import Refusal
from core.base.screening import show_invisible
from core.contracts.cards import Block, Card, Line, Verbatim
from core.contracts.events import Input, inputs_as_text, values_from_text

_WIDEST = 100
_BAR = "│ "


def _styled(on: int, off: int) -> Callable[[str], str]:
    return lambda markup: f"\x1b[{on}m{markup}\x1b[{off}m"


def _link(label: str, url: str) -> str:
    address = show_invisible(url)
    return address if label == address else f"{label} ({address})"


_ANSI = Dialect(
    escape=show_invisible,
    code=lambda text: _styled(36, 39)(show_invisible(text)),
    code_block=lambda text, _: "\n".join(f"  {row}" for row in show_invisible(text).split("\n")),
    bold=_styled(1, 22),
    italic=_styled(3, 23),
    # Many terminals cannot strike text through, and a pipe never can.
    strike=lambda markup: _styled(31, 39)(f"[-{markup}-]"),
    quote=lambda markup: "\n".join(_BAR + row for row in markup.split("\n")),
    link=_link,
    mention=lambda mention: show_invisible(mention.name),
    verbatim=show_invisible,
)


class Screen:
    """Cards go to standard output and remarks to standard error. A pipe gets no wrapping."""

    def __init__(self) -> None:
        self._out = Console(markup=False, highlight=False, emoji=False)
        self._err = Console(markup=False, highlight=False, emoji=False, stderr=True)
        self._activity = ""

    def card(self, card: Card) -> None:
        self._print(RichText())
        if card.title:
            self._print(RichText(show_invisible(card.title), style="bold"))
        for number, block in enumerate(card.blocks):
            if number:
                self._print(RichText())
            self._block(block)
        if card.footer:
            self._print(RichText())
        for line in card.footer:
            self.line(line, style="dim")

    def line(self, line: Line, style: str = "") -> None:
        """Never wrapped, so that a link in it stays whole."""
        self._print(RichText.from_ansi(render_line(line, _ANSI), style=style))

    def remark(self, text: str, *, warning: bool = False) -> None:
        style = "yellow" if warning else ""
        self._err.print(RichText(show_invisible(text), style=style), soft_wrap=True)

    @contextmanager
    def busy(self, activity: str) -> Iterator[None]:
        """A spinner while the block runs; where nothing can move, a line for each activity."""
        live = self._err.is_terminal and not self._err.is_dumb_terminal
        if not live and activity not in ("", self._activity):
            self.remark(activity)
            self._activity = activity
        text = RichText(show_invisible(activity) or "Working on it…")
        with self._err.status(text) if live else nullcontext():
            yield

    def _block(self, block: Block) -> None:
        # Reading ANSI would change the line breaks of content that must be shown exactly.
        read = RichText if isinstance(block, Verbatim) else RichText.from_ansi
        text = read(render_block(block, _ANSI))
        if not self._out.is_terminal:
            self._print(text)
            return
        bar = _BAR if isinstance(block, Verbatim) else ""
        for row in text.wrap(self._out, min(self._out.width, _WIDEST) - len(bar)):
            self._print(RichText.assemble((bar, "cyan"), row))

    def _print(self, text: RichText) -> None:
        if self._out.is_terminal:
            self._out.print(text, soft_wrap=True)
        else:
            print(text.plain, flush=True)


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
