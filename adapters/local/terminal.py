"""Cards in a terminal. Control characters are spelled out, so text cannot steer the terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.text import Text as RichText

from adapters.markup import Dialect, render_block, render_line
from core.base.screening import show_invisible
from core.contracts.cards import Block, Card, Line, Verbatim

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
