"""Cuts a card into the messages and files that a platform takes. Pure."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from core.chat.cards import (
    Block,
    Card,
    Fields,
    Line,
    Prose,
    Styled,
    Text,
    Verbatim,
    plain_block,
    plain_text,
)
from core.files import File, StoredFile

Fits = Callable[[Card], bool]
Part = Card | File | StoredFile

MOST_MESSAGES = 6
_LONGEST_MESSAGE = 16_000
# The footer changes when a card settles. Cutting as if it were always this long keeps the
# cuts in the same places, so that an edit touches the last message only.
_STYLED: Line = (Styled("x", "bold"), " ")
_ROOM_FOR_FOOTER: tuple[Line, ...] = (("x" * 400, *_STYLED * 12),)
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")


class _TooLong(Exception):
    pass


def split(card: Card, fits: Fits, *, redrawn: bool) -> list[Part]:
    """The last part is a card with the footer and the buttons; all content comes before those."""
    body = Card(title=card.title, blocks=card.blocks)
    footer = _ROOM_FOR_FOOTER if redrawn else card.footer
    files: list[Part] = list(card.files)
    try:
        messages = _cut(body, lambda part: fits(replace(part, footer=footer)))
    except _TooLong:
        files.insert(0, File("full-text.txt", "text/plain", plain_text(body).encode()))
        pointer = Text(("This is too long to show here. All of it is in the file above.",))
        messages = [Card(title=card.title[:200], blocks=(pointer,))]
    last = replace(
        messages.pop(), footer=card.footer, buttons=card.buttons, asks_reply=card.asks_reply
    )
    while last.footer and not fits(last):
        last = replace(last, footer=last.footer[:-1])
    return [*messages, *files, last]


def _cut(body: Card, fits: Fits) -> list[Card]:
    if len(plain_text(body)) <= _LONGEST_MESSAGE and fits(body):
        return [body]
    messages = [Card(title=body.title)]
    queue = list(body.blocks)
    while queue:
        current, block = messages[-1], queue.pop(0)

        def fits_here(piece: Block, current: Card = current) -> bool:
            short = len(plain_block(piece)) <= _LONGEST_MESSAGE
            return short and fits(replace(current, blocks=(*current.blocks, piece)))

        head, rest = (block, None) if fits_here(block) else _halves(block, fits_here, current)
        if head:
            messages[-1] = replace(current, blocks=(*current.blocks, head))
        if rest:
            if current == messages[-1] == Card() or len(messages) == MOST_MESSAGES:
                raise _TooLong
            queue.insert(0, rest)
            messages.append(Card())
    if not fits(messages[0]):
        raise _TooLong
    return messages


def _halves(
    block: Block, fits: Callable[[Block], bool], current: Card
) -> tuple[Block | None, Block]:
    """The longest beginning that fits, and the rest. Finer cuts are a last resort."""
    for cuts in _cuts(block):
        low, high, best = 0, len(cuts) - 1, None
        while low <= high:
            middle = (low + high) // 2
            halves = _cut_at(block, cuts[middle])
            if fits(halves[0]):
                best, low = halves, middle + 1
            else:
                high = middle - 1
        if best and (len(plain_block(best[0])) > 200 or not isinstance(block, Prose | Verbatim)):
            return best
        if best and cuts[0] == 1:
            return best
        if current.blocks and not isinstance(block, Prose | Verbatim):
            break
    return None, block


def _cuts(block: Block) -> Iterator[list[int]]:
    match block:
        case Prose(text) | Verbatim(text):
            window = text[:_LONGEST_MESSAGE]
            for gap in (r"\n\n", r"\n", r" "):
                ends = (found.end() for found in re.finditer(gap, window))
                yield [end for end in ends if 1 < end < len(text)]
            yield list(range(1, len(window)))
        case Fields(items) | Text(items):
            yield list(range(1, len(items)))


def _cut_at(block: Block, at: int) -> tuple[Block, Block]:
    match block:
        case Verbatim(text):
            return Verbatim(text[:at]), Verbatim(text[at:])
        case Prose(text):
            opening = _open_fence(text[:at])
            return Prose(text[:at]), Prose(opening + text[at:])
        case Fields(pairs):
            return Fields(pairs[:at]), Fields(pairs[at:])
    return Text(block.spans[:at]), Text(block.spans[at:])


def _open_fence(markdown: str) -> str:
    """The line that opened a code block which is still open at the end, or nothing."""
    opening = marker = ""
    for line in markdown.split("\n"):
        if marker and line.strip().startswith(marker) and not line.strip(marker[0] + " "):
            opening = marker = ""
        elif not marker and (fence := _FENCE.match(line)):
            opening, marker = line[:40] + "\n", fence[1]
    return opening
