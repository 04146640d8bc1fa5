"""Text as the terms that it is matched by. Pure."""

import re
import sys
from collections.abc import Iterator
from functools import lru_cache

from core.base.decoding import normalized

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(f"([{_UNSPACED}]+)|([^\\W_{_UNSPACED}]+)")
_ENDING = re.compile(r"(?<=\w{3})(ings?|ied|ies|eds?|es|ens?|(?<!s)s|e|(?<![aeou])y)$")
_FILLERS = (
    "a an and are as at be but by can do for from have hello hi how i if in is it me my of on or "
    "our please so thanks that the this to was we what when will with would you your"
)
_STOP_WORDS = frozenset(_FILLERS.split())


def terms_in(text: str, *, fillers: bool = False) -> Iterator[str]:
    """Letters and digits only. Words such as "the" are left out, unless `fillers` is set."""
    plain = re.sub("[\u0300-\u036f\u00ad]", "", normalized("NFKD", text).casefold())
    for unspaced, word in _WORD.findall(normalized("NFC", plain)):
        if unspaced:
            # These scripts do not mark where words end, so pairs of characters stand in.
            yield from (sys.intern(unspaced[i : i + 2]) for i in range(max(1, len(unspaced) - 1)))
        elif fillers or word not in _STOP_WORDS:
            yield _stem(word)


@lru_cache(maxsize=8192)
def _stem(word: str) -> str:
    """Rough on purpose: "shipped", "shipping" and "ships" only have to meet."""
    return sys.intern(re.sub(r"([a-z])\1$", r"\1", _ENDING.sub("", word)))
