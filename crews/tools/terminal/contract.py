"""What a place to run commands does for `terminal_exec`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Outcome:
    exit_code: int
    output: str
    """Standard output and standard error, in the order written."""
    note: str = ""
    """The limit that was reached, and what became of the work folder."""


class Backend(Protocol):
    place: str
    """Tells the model where it is. Continues "Run a shell command"."""
    unavailable: str
    """What is missing and the remedy, found without starting a process."""

    def archive(self, folder: str) -> Path | None:
        """The file that holds the folder between commands, if that is on this machine."""

    async def run(self, folder: str, command: str) -> Outcome:
        """Run `command` in the named work folder, within the limits; stop it when cancelled.

        Raises `ToolFailed` when the sandbox itself does not work.
        """
