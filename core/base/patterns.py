"""Patterns from crew files and tools' schemas. Nobody has checked that these take linear time."""

from typing import Any

SECONDS = 1.0


class SlowPattern(ValueError):
    def __init__(self, pattern: str) -> None:
        super().__init__(f"the pattern {pattern} takes too long on this text. Simplify it")


def find_all(pattern: str, text: str, *, ignore_case: bool = False) -> list[Any]:
    """As `re.findall`, which cannot be stopped and holds up every other thread."""
    import regex

    flags = regex.IGNORECASE if ignore_case else 0
    try:
        return list(regex.findall(pattern, text, flags, timeout=SECONDS, concurrent=True))
    except TimeoutError as error:
        raise SlowPattern(pattern) from error
