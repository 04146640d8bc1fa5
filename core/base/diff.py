"""What changed between two texts, word by word. Pure.

difflib takes the longest matching run first, which in a letter that repeats itself marks whole
sentences, and it cannot be stopped. This is Myers' shortest edit, with a limit on its work.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Literal

Piece = tuple[Literal["same", "removed", "added"], str]
_UNSPACED = "\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
_WORD = re.compile(rf"((?!\s)[{_UNSPACED}]|[^\s{_UNSPACED}]+)")
# It runs inside a transaction. This is enough for some 700 words that were moved or exchanged.
_MOST_STEPS = 300_000
_Run = tuple[int, int, int, "_Run | None"]
"""Equal words: where they end in each text, how many they are, and the run before them."""


def word_diff(old: str, new: str) -> list[Piece]:
    # The words have the odd places, and the space around them the even ones.
    before, after = _WORD.split(old), _WORD.split(new)
    pieces: list[Piece] = []
    a = b = 0
    for next_a, next_b in _kept_words(before, after):
        pieces += _between(before[a:next_a], after[b:next_b])
        pieces.append(("same", before[next_a]))
        a, b = next_a + 1, next_b + 1
    pieces += _between(before[a:], after[b:])
    runs = groupby((piece for piece in pieces if piece[1]), lambda piece: piece[0])
    return [(kind, "".join(text for _, text in run)) for kind, run in runs]


def _between(gone: list[str], come: list[str]) -> list[Piece]:
    """Both begin and end with space, which is marked only where it differs."""
    if gone == come:
        return [("same", "".join(gone))]
    start = end = ""
    if gone[0] == come[0]:
        start, gone, come = gone[0], gone[1:], come[1:]
    if gone and come and gone[-1] == come[-1]:
        end, gone, come = gone[-1], gone[:-1], come[:-1]
    return [("same", start), ("removed", "".join(gone)), ("added", "".join(come)), ("same", end)]


def _kept_words(before: list[str], after: list[str]) -> Iterator[tuple[int, int]]:
    """Their places. A word that only one text has needs no search."""
    shared = set(before[1::2]) & set(after[1::2])
    left = [at for at in range(1, len(before), 2) if before[at] in shared]
    right = [at for at in range(1, len(after), 2) if after[at] in shared]
    ending = []
    while left and right and before[left[-1]] == after[right[-1]]:
        ending.append((left.pop(), right.pop()))
    runs = []
    run: _Run | None = _shortest_edit([before[at] for at in left], [after[at] for at in right])
    while run:
        runs.append(run)
        run = run[3]
    for x, y, length, _ in reversed(runs):
        yield from zip(left[x - length : x], right[y - length : y], strict=True)
    yield from reversed(ending)


def _shortest_edit(one: list[str], other: list[str]) -> _Run:
    """Its last run. If the work runs out, that of the path which got furthest."""
    width, height = len(one), len(other)
    steps = _MOST_STEPS + width
    furthest: dict[int, tuple[int, _Run]] = {1: (0, (0, 0, 0, None))}
    edits = 0
    while steps > 0:
        for diagonal in range(-edits, edits + 1, 2):
            above, beside = furthest.get(diagonal + 1), furthest.get(diagonal - 1)
            if beside and not (above and above[0] > beside[0]):
                x, run = beside[0] + 1, beside[1]
            else:
                x, run = furthest[diagonal + 1]
            start, y = x, x - diagonal
            while x < width and y < height and one[x] == other[y]:
                x, y = x + 1, y + 1
            if x > start:
                run = (x, y, x - start, run)
            if x >= width and y >= height:
                return run
            furthest[diagonal] = (x, run)
            if (steps := steps - 1 - (x - start)) <= 0:
                break
        edits += 1
    return max((run for _, run in furthest.values()), key=lambda run: run[0] + run[1])
