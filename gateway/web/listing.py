"""What the lists have in common: paging, and a mission as one line."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from core.base.wording import excerpt
from core.knowledge.search import MOST_TERMS, search_for, searched_in_part, wanted_terms
from core.people.identity import name_of
from core.people.permissions import may_see
from core.records.content import brief_of
from gateway.web.handlers import PageRequest, int_or_zero, not_found
from storage.queries.pages import Window, has_more_matches
from storage.queries.visibility import visible_missions
from storage.tables.missions import Mission
from storage.transaction import Erased, Transaction

PAGE_SIZE = 25
EXPORT_WINDOW = Window(10_000)
_LAST_PAGE = 1_000_000


@dataclass(frozen=True)
class Paged:
    rows: list[Any]
    number: int
    has_more: bool


def _page_number(request: PageRequest) -> int:
    return min(int_or_zero(request.query("page")) or 1, _LAST_PAGE)


def window_of(request: PageRequest) -> Window:
    """One row more than a page shows, which tells whether another page follows."""
    return Window(PAGE_SIZE + 1, (_page_number(request) - 1) * PAGE_SIZE)


def paged(request: PageRequest, rows: Sequence[Any], convert: Callable[[Any], Any]) -> Paged:
    return Paged(
        [convert(row) for row in rows[:PAGE_SIZE]], _page_number(request), len(rows) > PAGE_SIZE
    )


def search_limits(tx: Transaction, request: PageRequest) -> str:
    """What the page's search did not reach."""
    words = request.query("q")
    if (search := search_for(words)) is None:
        return ""
    lines = [searched_in_part(tx, visible_missions(tx, request.viewer).test)]
    if has_more_matches(tx, request.viewer, search):
        lines.append(
            f"This covers only the newest {search.most:,} missions with these words. "
            "Add a word to reach older ones."
        )
    if wanted_terms(words)[MOST_TERMS:]:
        lines.append(f"Only the first {MOST_TERMS} words were searched for.")
    return " ".join(filter(None, lines))


def paged_in_memory(
    request: PageRequest, every: Sequence[Any], convert: Callable[[Any], Any]
) -> Paged:
    return paged(request, every[window_of(request).offset :], convert)


@dataclass(frozen=True)
class MissionLine:
    row: Mission
    task: str
    requester: str

    @property
    def title(self) -> str:
        return excerpt(self.task, 140) or f"Mission {self.row.id}"


def mission_line(tx: Transaction, mission: Mission | str) -> MissionLine:
    row = tx.missions.need(mission) if isinstance(mission, str) else mission
    try:
        task = brief_of(tx, row).objective
    except Erased:
        task = f"Mission {row.id} (erased)"
    return MissionLine(row, task, name_of(tx, row.requester))


def visible_mission(tx: Transaction, request: PageRequest, mission_id: str) -> Mission:
    mission = tx.missions.get(mission_id)
    if mission is None or not may_see(tx, request.person, mission):
        raise not_found("mission")
    return mission
