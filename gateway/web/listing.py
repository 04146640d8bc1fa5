"""What the lists have in common: paging, and a mission as one line."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from core.base.wording import excerpt
from core.people.identity import name_of
from core.records.brief import brief_of
from core.records.visibility import may_see
from gateway.web.visit import Visit, not_found, row_number
from storage.queries.pages import Window
from storage.tables.missions import Mission
from storage.transaction import Erased, Transaction

PAGE = 25
EXPORT = Window(10_000)
_LAST_PAGE = 1_000_000


@dataclass(frozen=True)
class Paged:
    rows: list[Any]
    number: int
    has_more: bool


def _page_number(visit: Visit) -> int:
    return min(row_number(visit.asked("page")) or 1, _LAST_PAGE)


def window_of(visit: Visit) -> Window:
    """One row more than a page shows, which tells whether another page follows."""
    return Window(PAGE + 1, (_page_number(visit) - 1) * PAGE)


def paged(visit: Visit, rows: Sequence[Any], draw: Callable[[Any], Any]) -> Paged:
    return Paged([draw(row) for row in rows[:PAGE]], _page_number(visit), len(rows) > PAGE)


@dataclass(frozen=True)
class MissionLine:
    row: Mission
    title: str
    requester: str
    cost: Decimal | None


def line_of(tx: Transaction, mission: Mission | str) -> MissionLine:
    row = tx.missions.need(mission) if isinstance(mission, str) else mission
    try:
        title = excerpt(brief_of(tx, row).objective, 140) or f"Mission {row.id}"
    except Erased:
        title = f"Mission {row.id} (erased)"
    return MissionLine(row, title, name_of(tx, row.requester), row.known_cost)


def visible_mission(tx: Transaction, visit: Visit, mission_id: str) -> Mission:
    mission = tx.missions.get(mission_id)
    if mission is None or not may_see(tx, visit.person, mission):
        raise not_found("such mission")
    return mission
