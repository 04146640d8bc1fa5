"""Schedules as the command line and the HTTP API list them."""

from core.people.identity import name_of
from core.schedules.finding import addresses_of, when_of
from core.schedules.when import describe
from storage.schema import Json
from storage.tables.schedules import Schedule
from storage.transaction import Transaction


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
