"""Which text of a page is raised, lowered or struck out, by its tags and its own style sheets."""

import re
from collections.abc import Mapping

from crews.tools.documents.marks import Mark, marked

TAGS = {"sup": Mark.RAISED, "sub": Mark.LOWERED} | dict.fromkeys(
    ("s", "del", "strike"), Mark.STRUCK
)
_STYLES = {
    Mark.STRUCK: re.compile(r"text-decoration(?:-line)?\s*+:[^;:]{0,60}line-through", re.I),
    Mark.RAISED: re.compile(r"(?:vertical-align|font-variant-position)\s*+:\s*+super", re.I),
    Mark.LOWERED: re.compile(r"(?:vertical-align|font-variant-position)\s*+:\s*+sub", re.I),
    Mark.HIDDEN: re.compile(r"display\s*+:\s*+none", re.I),
    Mark.CENTS: re.compile(r"vertical-align\s*+:\s*+(?:top|text-top|[\d.]*[1-9])", re.I),
}
# A style sheet in another file is not fetched, but shops name their classes alike.
_CLASS_NAMES = {
    Mark.STRUCK: re.compile(r"(?<!\S)(?:text-decoration-)?(?:line-through|strikethrough)(?!\S)"),
    Mark.CENTS: re.compile(r"(?<![a-z])(?:cents?|fraction|decimals?|sup|super|footnote)", re.I),
}
_ONE_CLASS = re.compile(r"\s*+\w*+\.([\w-]++)\s*+")
_INLINE = {"span", "a", "small", "font", "b", "i", "em", "strong", "label"}


class Marks:
    """Give it a page's tags and texts in order."""

    def __init__(self) -> None:
        self._open: list[tuple[str, Mark | None]] = [("", None)]
        self._classes: dict[str, Mark] = {}
        self._before = ""

    def start(self, tag: str, attributes: Mapping[str, str]) -> Mark | None:
        """Returns the element's own mark."""
        own = TAGS.get(tag) or (self._styled(attributes) if attributes else None)
        if tag not in _INLINE and tag not in TAGS:
            self._before = ""
            own = own if own is Mark.STRUCK else None
        outer = self._open[-1][1]
        self._open.append((tag, outer if outer in (Mark.STRUCK, Mark.RAISED) else own or outer))
        return own

    def end(self) -> None:
        if len(self._open) > 1:
            self._open.pop()

    def text(self, text: str) -> str:
        tag, mark = self._open[-1]
        if tag == "style":
            self._learn(text)
        elif text:
            text = marked(text, mark, self._before)
            self._before = text[-1]
        return text

    def _styled(self, attributes: Mapping[str, str]) -> Mark | None:
        names = attributes.get("class", "")
        return (
            _first(_STYLES, attributes.get("style", ""))
            or next(filter(None, map(self._classes.get, names.split())), None)
            or _first(_CLASS_NAMES, names)
        )

    def _learn(self, sheet: str) -> None:
        for rule in sheet.split("}"):
            selectors, _, style = rule.rpartition("{")
            if mark := _first(_STYLES, style):
                named = map(_ONE_CLASS.fullmatch, selectors.rpartition("*/")[2].split(","))
                self._classes.update((found[1], mark) for found in named if found)


def _first(patterns: Mapping[Mark, re.Pattern[str]], text: str) -> Mark | None:
    return next((m for m, one in patterns.items() if one.search(text)), None) if text else None
