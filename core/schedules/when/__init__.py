"""When a schedule runs: read from a person's words, put back into words, and stepped through."""

from core.schedules.when.changing import change_when, is_change
from core.schedules.when.describing import describe
from core.schedules.when.errors import Impossible, Unreadable, ZoneNeeded
from core.schedules.when.parsing import parse_when
from core.schedules.when.rules import When
from core.schedules.when.splitting import split_request, split_single_run
from core.schedules.when.stepping import last_due, next_after, shortest_gap
from core.schedules.when.zones import read_zone

__all__ = [
    "Impossible",
    "Unreadable",
    "When",
    "ZoneNeeded",
    "change_when",
    "describe",
    "is_change",
    "last_due",
    "next_after",
    "parse_when",
    "read_zone",
    "shortest_gap",
    "split_request",
    "split_single_run",
]
