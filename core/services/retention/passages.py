"""Recognises passages of a text in other texts, and what a model made of them. Pure."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from typing import Any

from core.base.wording import ERASED
from core.knowledge.terms import terms_in

Phrase = tuple[str, ...]

_LONGEST_PHRASE = 4
_READ_OF_A_TEXT = 200_000
_ESCAPE = re.compile(r"\\[ntr]")
# Code reads the values of these keys, and people do not write them.
_OURS = {"step", "tool", "origin", "approval", "delegated_by", "kind", "status", "blob", "role"}


def words_of(text: str) -> list[str]:
    # A prompt holds JSON within JSON, where an escape would stick to the next word.
    return list(terms_in(_ESCAPE.sub(" ", text), fillers=True))


def _runs(words: Sequence[str], length: int) -> Iterator[Phrase]:
    return zip(*(words[start:] for start in range(length)), strict=False)


def phrases_of(texts: Iterable[str]) -> set[Phrase]:
    """Each run of four words, or all of a shorter text. A mere "thanks" has none."""
    phrases: set[Phrase] = set()
    for text in texts:
        if text != ERASED and any(terms_in(text := text[:_READ_OF_A_TEXT])):
            words = words_of(text)
            phrases.update(_runs(words, min(len(words), _LONGEST_PHRASE)))
    return phrases


def found_in(texts: Iterable[str], wanted: Set[Phrase]) -> set[Phrase]:
    lengths = {*map(len, wanted)}
    return {
        run
        for words in map(words_of, texts if wanted else ())
        for length in lengths
        for run in _runs(words, length)
        if run in wanted
    }


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from strings_in([part for key, part in value.items() if key not in _OURS])
    elif isinstance(value, list):
        for part in value:
            yield from strings_in(part)


def redacted(value: Any, goes: Callable[[str], bool]) -> Any:
    """The same shape, so that whatever read the original can read this."""
    if isinstance(value, dict):
        return {k: part if k in _OURS else redacted(part, goes) for k, part in value.items()}
    if isinstance(value, list):
        return [redacted(part, goes) for part in value]
    return ERASED if isinstance(value, str) and value and goes(value) else value


class Trail:
    """Follows quoted words through one log, from its beginning.

    What the log had before the quote came in is its own, even if the quote has it too.
    """

    def __init__(self) -> None:
        self.own: list[str] = []
        self._followed: set[Phrase] = set()

    def take_in(self, texts: Sequence[str], wanted: Set[Phrase]) -> None:
        """Follows what the texts quote, and each word that only the quote has: a model rewords."""
        quoted = found_in(texts, wanted)
        quoted -= found_in(self.own, quoted)
        if not quoted:
            return
        inside, outside, lengths = set(), set(), {*map(len, quoted)}
        for text in texts:
            words, telling = words_of(text), set(terms_in(_ESCAPE.sub(" ", text)))
            places = {
                start + step
                for length in lengths
                for start, run in enumerate(_runs(words, length))
                if run in quoted
                for step in range(length)
            }
            inside |= {(words[at],) for at in places if words[at] in telling}
            outside |= {(word,) for at, word in enumerate(words) if at not in places}
        new = inside - outside
        self._followed |= quoted | (new - found_in(self.own, new))

    def narrow_to(self, texts: Sequence[str]) -> None:
        """Nothing but these texts was passed on."""
        self._followed = found_in(texts, self._followed)

    def is_in(self, *texts: str) -> bool:
        return bool(found_in(texts, self._followed))
