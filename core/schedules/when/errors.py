"""The ways a phrase can fail. The type says what the caller should do next."""

from core.errors import Refusal


class PhraseRefusal(Refusal):
    def __init__(self, cause: str, example: str = "every weekday at 7:30") -> None:
        super().__init__(cause, example)

    def __str__(self) -> str:
        cause, example = self.args
        return f'{cause} Try "{example}".'


class Unreadable(PhraseRefusal):
    """Not read in full. A model may propose another phrase or a cron line."""


class Impossible(PhraseRefusal):
    """Read, but there is no such time or zone. Only the person can say what they meant."""


class ZoneNeeded(PhraseRefusal):
    """Readable once the time zone is known. Ask for it, then read the phrase again."""
