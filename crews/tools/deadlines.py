"""`deadline_create`: a stored deadline, its reminder and a calendar file."""

import asyncio
import re
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from core.base.codec import Json
from core.base.files import File
from core.base.i18n import tr
from core.contracts.section import parse_duration
from core.contracts.tools import Tool, ToolContext, ToolFailed
from core.engine.tools.services import add_deadline, earlier_deadline
from core.missions.deadlines import DEADLINE_TOOL
from crews.tools.schemas import arguments_of, object_of, strings, text_up_to

END_OF_WORK = time(17)
END_OF_DAY = time(23, 59)
MAX_YEARS_AHEAD = 50
# Fixed steps, so that a call repeated after a crash nearly always picks the same reminder.
DEFAULT_LEADS = tuple(timedelta(minutes=minutes) for minutes in (24 * 60, 180, 60, 15, 5, 1))

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_DATE_AND_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d.*")


def deadline_create() -> Tool:
    return Tool(
        name=DEADLINE_TOOL,
        description="Store a deadline. The thread gets a calendar file now, "
        "and a reminder before the deadline falls due.",
        arguments=arguments_of(
            title=text_up_to(200),
            due={
                "type": "string",
                "maxLength": 40,
                "description": "YYYY-MM-DD (17:00 that day) or YYYY-MM-DDTHH:MM, "
                "in the requester's time zone.",
            },
            remind_before={
                "type": ["string", "null"],
                "maxLength": 20,
                "description": "A number and m, h or d, as in 3d. A day unless given.",
            },
            optional=["remind_before"],
        ),
        result=object_of(**strings("id", "title", "due", "remind_at", "file", "note")),
        run=_create,
        repeatable=True,
        timeout=30,
    )


async def _create(context: ToolContext, arguments: Json) -> Json:
    title = " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", arguments["title"]).split())
    if not title:
        raise ToolFailed(tr("The deadline has no title. Say in a few words what is due."))
    # Times in one zone subtract by the wall clock, which is wrong across a clock change.
    now, zone = context.now.astimezone(UTC), context.timezone
    due = _due(arguments["due"].strip(), now, zone)
    lead, note = _lead((arguments.get("remind_before") or "").strip(), due - now)
    remind_at = due - lead

    deadline, file = await context.use(earlier_deadline, title, due), ""
    if deadline is None:
        deadline = await context.use(add_deadline, title, due, remind_at)
        uid = f"{context.mission}-{deadline}@countersign"
        calendar = await asyncio.to_thread(_calendar, uid, title, due, lead, now)
        stem = "-".join(re.findall(r"[^\W_]+", title.lower()))[:48].rstrip("-") or "deadline"
        file = await context.add_file(File(f"{stem}.ics", "text/calendar", calendar), post=True)
    return {
        "id": deadline,
        "title": title,
        "due": due.astimezone(zone).isoformat(timespec="seconds"),
        "remind_at": remind_at.astimezone(zone).isoformat(timespec="seconds"),
        "file": file,
        "note": note,
    }


def _due(text: str, now: datetime, zone: ZoneInfo) -> datetime:
    try:
        due = _instant(text, now, zone)
    except (ValueError, OverflowError) as error:
        raise ToolFailed(
            tr(
                "“{text}” is not a date. Write YYYY-MM-DD, or YYYY-MM-DDTHH:MM with a time of day.",
                text=text,
            )
        ) from error
    if due <= now:
        raise ToolFailed(
            tr(
                "{text} has passed: it is {now} in {zone}. Give a time in the future.",
                text=text,
                now=f"{now.astimezone(zone):%Y-%m-%d %H:%M}",
                zone=zone.key,
            )
        )
    if due.year - now.year > MAX_YEARS_AHEAD:
        raise ToolFailed(
            tr(
                "{text} is more than {most} years away. Check the year.",
                text=text,
                most=MAX_YEARS_AHEAD,
            )
        )
    return due


def _instant(text: str, now: datetime, zone: ZoneInfo) -> datetime:
    if _DATE.fullmatch(text):
        day = date.fromisoformat(text)
        evening = datetime.combine(day, END_OF_WORK, zone)
        chosen = evening if evening > now else datetime.combine(day, END_OF_DAY, zone)
        return chosen.astimezone(UTC)
    if not _DATE_AND_TIME.fullmatch(text):
        raise ValueError(text)
    written = datetime.fromisoformat(text).replace(microsecond=0)
    if written.tzinfo:
        return written.astimezone(UTC)
    instant = written.replace(tzinfo=zone).astimezone(UTC)
    if instant.astimezone(zone).replace(tzinfo=None) != written:
        raise ToolFailed(
            tr(
                "{text} does not exist in {zone}, because the clocks go forward then. Give a time "
                "an hour later.",
                text=text,
                zone=zone.key,
            )
        )
    return instant


def _lead(wanted: str, left: timedelta) -> tuple[timedelta, str]:
    """How long before the deadline to remind, and a note if that is not what was asked for."""
    default = next((lead for lead in DEFAULT_LEADS if lead < left), left / 2)
    if not wanted:
        return default, ""
    try:
        lead = parse_duration(wanted)
    except ValueError as error:
        raise ToolFailed(f"remind_before: {error}.") from error
    if not lead:
        raise ToolFailed("remind_before must be more than zero. Leave it out for the default.")
    if lead >= left:
        return default, tr(
            "The deadline is less than {wanted} away, so the reminder comes later.", wanted=wanted
        )
    return lead, ""


def _calendar(uid: str, title: str, due: datetime, lead: timedelta, now: datetime) -> bytes:
    from icalendar import Alarm, Calendar, Event, vText

    class LiteralText(vText):
        def to_ical(self) -> bytes:
            # The library takes a backslash before N for a line break that is escaped already.
            return b"\\\\".join(vText(part).to_ical() for part in self.split("\\"))

    alarm = Alarm()
    alarm.add("action", "DISPLAY")
    alarm.add("description", LiteralText(title))
    alarm.add("trigger", -lead)

    event = Event()
    event.add("uid", uid)
    event.add("dtstamp", now)
    event.add("dtstart", due)
    event.add("summary", LiteralText(title))
    event.add("transp", "TRANSPARENT")
    event.add_component(alarm)

    calendar = Calendar()
    calendar.add("version", "2.0")
    calendar.add("prodid", "-//Countersign//Deadlines//EN")
    calendar.add_component(event)
    return bytes(calendar.to_ical())
