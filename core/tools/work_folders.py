"""A mission's next command may run on another machine, so the database carries its work folder."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from core.attempt import Attempt
from core.desk import Desk
from core.tools.contract import ToolFailed
from storage.rows import AtLeast
from storage.tables.sharing import WorkPiece
from storage.transaction import Transaction

_PIECE = 4 << 20


@asynccontextmanager
async def carried(run: Attempt, archive: Path) -> AsyncIterator[None]:
    """The archive is on this machine only during the block, so erasing has nothing to look for."""
    if not run.desk.db.shared:
        yield
        return
    try:
        await run.desk.read(_bring, run.log, archive)
        yield
        await run.write(_take_back, run.log, archive)
    except OSError as error:
        raise ToolFailed(
            f"The work folder cannot be stored ({error.strerror}). Check work/ in the home folder."
        ) from error
    finally:
        await asyncio.to_thread(archive.unlink, missing_ok=True)


def _bring(desk: Desk, tx: Transaction, mission_id: str, archive: Path) -> None:
    piece = tx.work_pieces.first("id", mission_id=mission_id)
    if piece is None:
        return
    archive.parent.mkdir(mode=0o700, exist_ok=True)
    with archive.open("wb") as file:
        while piece:
            file.write(piece.data)
            piece = tx.work_pieces.first("id", mission_id=mission_id, id=AtLeast(piece.id + 1))


def _take_back(desk: Desk, tx: Transaction, mission_id: str, archive: Path) -> None:
    if not archive.exists():
        return
    tx.work_pieces.remove(mission_id=mission_id)
    with archive.open("rb") as file:
        while data := file.read(_PIECE):
            tx.work_pieces.add(WorkPiece(mission_id=mission_id, data=data))
