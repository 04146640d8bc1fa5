"""Type that changes what a figure means, written out. Without it, $19⁹⁹ would read as $1999."""

import re
from collections.abc import Iterable
from enum import Enum
from itertools import groupby


class Mark(Enum):
    RAISED = "^({})"
    STRUCK = "~~{}~~"
    LOWERED = "_({})"
    HIDDEN = "(hidden: {})"
    CENTS = "^({}) "
    """Probably raised, to judge by the name of its style."""


Run = tuple[str, Mark | None]

# Raised, these leave a figure as it is: 1st, 19.99, 500[2], $ and ®.
_HARMLESS = re.compile(r"st|nd|rd|th|er|re|ème|[.,]\d+|\[\w+\]|\W+")


def marked(text: str, mark: Mark | None, before: str) -> str:
    """`before` is the character that the text follows."""
    inner = text.strip()
    if not (mark and inner):
        return text
    if mark is Mark.RAISED:
        needed = before != "[" and not _HARMLESS.fullmatch(inner)
    else:
        # CO2 is better left whole, so that a search finds it.
        needed = mark is Mark.STRUCK or (before.isdigit() and text[0].isdigit())
    return text.replace(inner, mark.value.rstrip().format(inner), 1) if needed else text


def joined(runs: Iterable[Run]) -> str:
    pieces = [""]
    for mark, alike in groupby((run for run in runs if run[0]), key=lambda run: run[1]):
        for line in "".join(text for text, _ in alike).splitlines(keepends=True):
            pieces.append(marked(line, mark, pieces[-1][-1:]))
    return "".join(pieces)


def mark_of(*, struck: object, position: object) -> Mark | None:
    """`position` is as Word and Excel name it."""
    if struck:
        return Mark.STRUCK
    return {"superscript": Mark.RAISED, "subscript": Mark.LOWERED}.get(str(position))
