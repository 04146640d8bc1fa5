"""What a mission was asked to do. It is fixed when the mission starts."""

from dataclasses import dataclass
from functools import lru_cache

from core.base.codec import Json, decode
from core.base.wording import ERASED
from core.contracts.content import Content
from core.contracts.crew import Crew
from core.contracts.events import Quote
from storage.tables.missions import Mission
from storage.transaction import Transaction


@dataclass(frozen=True)
class Change:
    note: str
    previous: str
    """The text that the note is about."""


@dataclass(frozen=True, kw_only=True)
class Brief:
    objective: str
    request: str
    """The requester's own words. Triage's objective is a model's, and vouches for nothing."""
    quotes: tuple[Quote, ...] = ()
    unvouched: tuple[str, ...] = ()
    """The sources of those quotes that a model wrote. A URL in one may be its invention."""
    origin: str = ""
    """The address where it was asked for, whose settings apply."""
    changes: tuple[Change, ...] = ()
    previous: str = ""
    """What the schedule's earlier runs reported."""
    label: str = ""
    """A line for the result, such as that the run is late."""
    quiet: bool = False
    """With nothing to report, post nothing."""
    approval: str = ""
    """A kind that replaces the crew's."""
    reopened: Content | None = None
    """Content to ask about again, without running the steps."""
    editors: tuple[str, ...] = ()
    """Who edited the reopened content."""
    delegated_by: str = ""
    """For a child mission: the key of the parent's call that asked for it."""
    arguments: Json | None = None
    """For a single tool call."""


def brief_of(tx: Transaction, mission: Mission) -> Brief:
    if mission.erased_at:
        return Brief(objective=ERASED, request=ERASED)
    return decode(Brief, tx.load_json(mission.brief))


def crew_of(tx: Transaction, mission: Mission) -> Crew | None:
    if mission.crew_file is None or mission.erased_at:
        return None
    return _parsed(tx.load(mission.crew_file))


@lru_cache(maxsize=32)
def _parsed(stored: bytes) -> Crew:
    return Crew.model_validate_json(stored)


def is_memory_or_skill(mission: Mission) -> bool:
    """It only asks to keep a memory or a skill. Its content must reach no prompt by this way."""
    return mission.crew_file is None and mission.crew in ("memory", "skill")
