"""What changed between two texts, word by word. Pure."""

import re
from difflib import SequenceMatcher
from typing import Literal

Piece = tuple[Literal["same", "removed", "added"], str]
_WORD = re.compile(r"\s+|\S+")
# The matcher takes quadratic time, and it runs inside a transaction.
_MOST_WORDS = 3000


def word_diff(old: str, new: str) -> list[Piece]:
    before, after = _WORD.findall(old), _WORD.findall(new)
    start = _shared(before, after)
    end = _shared(before[start:][::-1], after[start:][::-1])
    gone, come = before[start : len(before) - end], after[start : len(after) - end]
    pieces: list[Piece] = [("same", "".join(before[:start]))]
    if max(len(gone), len(come)) > _MOST_WORDS:
        pieces += [("removed", "".join(gone)), ("added", "".join(come))]
    else:
        for tag, a, b, c, d in SequenceMatcher(str.isspace, gone, come).get_opcodes():
            if tag == "equal":
                pieces.append(("same", "".join(gone[a:b])))
            else:
                pieces += [("removed", "".join(gone[a:b])), ("added", "".join(come[c:d]))]
    pieces.append(("same", "".join(after[len(after) - end :])))
    return [piece for piece in pieces if piece[1]]


def _shared(one: list[str], other: list[str]) -> int:
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
