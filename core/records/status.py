"""Every change of a mission's status. One that has ended never changes again."""

from storage.statuses import LIVE, JobKind, MissionStatus
from storage.transaction import Transaction


def mark_running(tx: Transaction, mission_id: str) -> bool:
    return _change(tx, mission_id, status=MissionStatus.RUNNING)


def mark_waiting(tx: Transaction, mission_id: str) -> bool:
    return _change(tx, mission_id, status=MissionStatus.WAITING_APPROVAL)


def mark_ended(tx: Transaction, mission_id: str, status: MissionStatus) -> bool:
    """Only the row. `end_mission` does everything else that an ending needs."""
    return _change(tx, mission_id, status=status, ended_at=tx.now)


def resume(tx: Transaction, mission_id: str) -> None:
    """What it waited for has been decided."""
    mark_running(tx, mission_id)
    tx.enqueue(JobKind.RESUME_AFTER_APPROVAL, mission_id, rank=0)


def _change(tx: Transaction, mission_id: str, **values: object) -> bool:
    """False if the mission has ended, or if there is none with that id."""
    return bool(tx.missions.change(values, id=mission_id, status=LIVE))
