"""The time and the time zone."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from core.base.errors import BadSetting
from core.contracts.settings import Rules, parse_duration
from storage.database import Clock


def team_zone(config: Rules) -> ZoneInfo | None:
    """The settings', else the host's, if it names one."""
    if config.timezone:
        return ZoneInfo(config.timezone)
    from tzlocal import get_localzone_name

    try:
        return ZoneInfo(get_localzone_name())
    except (LookupError, ValueError, TypeError, OSError):
        return None


def read_clock(env: Mapping[str, str]) -> Clock:
    try:
        offset = parse_duration(env.get("COUNTERSIGN_CLOCK_OFFSET", timedelta(0)))
    except ValueError as error:
        raise BadSetting(f"COUNTERSIGN_CLOCK_OFFSET: {error}.") from error
    return lambda: datetime.now(UTC) + offset
