"""How far each channel, thread and direct chat has been read.

Discord's ids grow with time, so a position is a message id, or an instant written as one.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from discord.utils import time_snowflake

from adapters.discord.parse import Place
from core.contracts.chat import Intake

_FIRST_START = "first-start"
_LONGEST_LOOK_BACK = timedelta(days=7)
_MOST_DIRECT_CHATS = 200
_MOST_IDLE_PLACES = 50


@dataclass
class Cursors:
    positions: dict[str, int]
    """By channel id."""
    places: dict[str, Place]
    floor: int
    """Where a channel without a position is read from."""


async def load_cursors(intake: Intake) -> Cursors:
    saved = dict(await intake.cursors())
    now = datetime.now(UTC)
    if _FIRST_START not in saved:
        saved[_FIRST_START] = str(time_snowflake(now) - 1)
        await intake.save_cursors({_FIRST_START: saved[_FIRST_START]})
    floor = max(int(saved.pop(_FIRST_START)), time_snowflake(now - _LONGEST_LOOK_BACK))
    cursors = Cursors({}, {}, floor)
    for channel, value in saved.items():
        position, guild, parent = value.split("/")
        cursors.positions[channel] = int(position)
        cursors.places[channel] = Place(channel, guild, parent)
    return cursors


def cursor(place: Place, position: int) -> tuple[str, str]:
    """The place is saved too, because history does not say where a message lives."""
    return place.channel, f"{position}/{place.guild}/{place.parent}"


def too_old(unlisted: Iterable[Place], positions: Mapping[str, int]) -> set[Place]:
    """Each chat that Discord does not list costs a request at every start, so few are kept."""
    newest_first = sorted(unlisted, key=lambda place: -positions[place.channel])
    direct = [place for place in newest_first if not place.guild]
    idle = [place for place in newest_first if place.guild]
    return {*direct[_MOST_DIRECT_CHATS:], *idle[_MOST_IDLE_PLACES:]}
