"""Missions as the rows of a listing. `countersign missions list` loads little else."""

import json
from collections.abc import Sequence
from datetime import datetime, tzinfo

from storage.schema import Json
from storage.tables.missions import Mission
from storage.transaction import SALT_LENGTH, Transaction


def _instant(zone: tzinfo, at: datetime | None) -> str | None:
    return at.astimezone(zone).isoformat(timespec="seconds") if at else None


def mission_rows(zone: tzinfo, tx: Transaction, missions: Sequence[Mission]) -> list[Json]:
    briefs = tx.blobs.all(id=tuple(mission.brief for mission in missions))
    objectives = {blob.id: json.loads(blob.data[SALT_LENGTH:])["objective"] for blob in briefs}
    return [
        {
            "id": mission.id,
            "status": mission.status,
            "crew": mission.crew,
            "cost_usd": mission.known_cost,
            "created_at": _instant(zone, mission.created_at),
            "ended_at": _instant(zone, mission.ended_at),
            "parent": mission.parent,
            "schedule": mission.schedule,
            "objective": objectives.get(mission.brief, "(erased)"),
        }
        for mission in missions
    ]
