"""Files that the machines of a shared database hand to each other. Empty on SQLite."""

from datetime import datetime

from storage.schema import table


@table("work_pieces", indexes=["mission_id id"])
class WorkPiece:
    """A piece of the archive of a live mission's work folder."""

    id: int = 0
    mission_id: str
    data: bytes


@table("shelved")
class SharedFile:
    """A crew's file or a skill's folder, as it was last saved through Countersign."""

    id: str
    """Its path below the home folder."""
    version: str
    archive: str | None
    """The blob of a zip. None once it has been removed."""
    saved_at: datetime
    """By the machine's own clock, like the times of its files."""
