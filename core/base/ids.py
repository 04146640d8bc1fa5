"""Random ids."""

import hashlib
import secrets
from collections.abc import Callable

# No i, l, o or u: people read these ids aloud and type them on phones.
_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
SHORT_ID = r"\d[0-9a-hjkmnp-tv-z]{5}"


def random_id(length: int = 16) -> str:
    # 32 divides 256, so every letter is as likely as the next.
    return "".join(_ALPHABET[byte % 32] for byte in secrets.token_bytes(length))


def short_id() -> str:
    """A digit and then a letter, so that it is taken for neither a word nor a number."""
    return secrets.choice(_ALPHABET[1:10]) + secrets.choice("abcdfghjkmnpqrstvwxyz") + random_id(4)


def unused_short_id(find: Callable[[str], object]) -> str:
    """`find` looks an id up in the table that it is for."""
    while find(candidate := short_id()):
        pass
    return candidate


def short_id_for(text: str) -> str:
    """Fits `SHORT_ID`, and is the same every time."""
    first, *rest = hashlib.sha256(text.encode()).digest()[:6]
    return _ALPHABET[1 + first % 9] + "".join(_ALPHABET[byte % 32] for byte in rest)
