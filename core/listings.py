"""Missions and schedules as the command line and the HTTP API list them."""

import json
from collections.abc import Sequence
from datetime import datetime

from core.desk import Desk
from core.people.identity import name_of
from core.receipts.issuing import mission_cost
from core.schedules.finding import addresses_of, when_of
from core.schedules.when import describe
from storage.schema import Json
from storage.tables.missions import Mission
from storage.tables.schedules import Schedule
from storage.transaction import SALT_LENGTH, Transaction


def _instant(desk: Desk, at: datetime | None) -> str | None:
    return at.astimezone(desk.zone).isoformat(timespec="seconds") if at else None


def mission_rows(desk: Desk, tx: Transaction, missions: Sequence[Mission]) -> list[Json]:
    briefs = tx.blobs.all(id=tuple(mission.brief for mission in missions))
    objectives = {blob.id: json.loads(blob.data[SALT_LENGTH:])["objective"] for blob in briefs}
    return [
        {
            "id": mission.id,
            "status": mission.status,
            "crew": mission.crew,
            "cost_usd": mission_cost(mission),
            "created_at": _instant(desk, mission.created_at),
            "ended_at": _instant(desk, mission.ended_at),
            "parent": mission.parent,
            "schedule": mission.schedule,
            "objective": objectives.get(mission.brief, "(erased)"),
        }
        for mission in missions
    ]


def schedule_row(tx: Transaction, schedule: Schedule) -> Json:
    when, last = when_of(schedule), tx.schedule_runs.first("-id", schedule=schedule.id)
    return {
        "id": schedule.id,
        "status": schedule.status,
        "when": describe(when),
        "timezone": when.zone.key,
        "next_run": schedule.next_due and schedule.next_due.astimezone(when.zone).isoformat(),
        "crew": schedule.crew,
        "to": [str(address) for address in addresses_of(tx, schedule)],
        "text": schedule.text,
        "owner": name_of(tx, schedule.owner),
        "input_from": schedule.input_from,
        "quiet": schedule.quiet,
        "pause_reason": schedule.pause_reason,
        "last_run": last and {"outcome": last.outcome, "mission": last.mission_id},
    }
