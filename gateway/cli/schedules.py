"""countersign schedules"""

from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from core.base.errors import Refusal
from core.base.screening import show_invisible
from core.base.wording import excerpt
from core.contracts.cards import Fields
from core.contracts.context import AppContext
from core.people.permissions import may_manage_schedule
from core.schedules.cards import coming_runs, facts, timing
from core.schedules.lookup import CONFIRMED, schedule_row, when_of
from core.schedules.manage import (
    delete_schedule,
    edit_schedule,
    pause_schedule,
    resume_schedule,
    run_now,
)
from core.schedules.proposals import add_schedule
from core.schedules.request_parser import ScheduleEdit, ScheduleRequest
from core.schedules.when import parse_when, read_zone
from gateway.cli.common import AsJson, app_transaction, new_app, run_use_case
from gateway.console import print_listing
from storage.tables.jobs import Schedule
from storage.transaction import Transaction

app = new_app("Add, preview and manage schedules.")

Phrase = Annotated[
    str, typer.Argument(metavar="WHEN", help='Words, as in "every weekday at 7:30", or cron.')
]
Id = Annotated[str, typer.Argument(metavar="ID")]
Zone = Annotated[
    str, typer.Option("--tz", metavar="ZONE", help="Default: yours, or else the team's.")
]


@app.command()
def add(
    when: Phrase,
    text: Annotated[str, typer.Argument(help="What each run is to do.")],
    crew: Annotated[str, typer.Option(help="Default: chosen by keywords, or briefing.")] = "",
    to: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="Repeat it for several. Default: your direct chat."),
    ] = None,
    zone: Zone = "",
    input_from: Annotated[
        str | None, typer.Option(metavar="ID", help="Read that schedule's latest result.")
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="With no news, post nothing.")] = False,
) -> None:
    """Add a schedule, and show what was understood."""
    request = ScheduleRequest(
        when=when,
        task=text,
        crew=crew,
        addresses=_split(to),
        input_from=input_from,
        quiet=quiet,
        zone=zone,
    )
    with app_transaction(writing=True) as (ctx, tx, actor):
        schedule = add_schedule(ctx, tx, actor, request)
        understood = facts(ctx, tx, schedule)
    _print_facts(f"Schedule {schedule.id} is added.", understood)


@app.command()
def edit(
    schedule: Id,
    when: Annotated[str, typer.Option(help='What it leaves out stays, as in "at 8".')] = "",
    text: Annotated[str | None, typer.Option(help="What each run is to do.")] = None,
    crew: Annotated[str, typer.Option(help="The crew that does it.")] = "",
    to: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="Repeat it for several. `direct` is its owner."),
    ] = None,
    quiet: Annotated[bool | None, typer.Option(help="With no news, post nothing.")] = None,
) -> None:
    """Change what you name, and show what was understood."""
    wanted = ScheduleEdit(when=when, task=text, crew=crew, addresses=_split(to), quiet=quiet)
    if wanted == ScheduleEdit():
        raise typer.BadParameter("name what to change: --when, --text, --crew, --to or --quiet.")
    with app_transaction(writing=True) as (ctx, tx, actor):
        understood = facts(ctx, tx, edit_schedule(ctx, tx, actor, schedule, wanted))
    _print_facts(f"Schedule {schedule} is changed.", understood)


def _split(addresses: list[str] | None) -> tuple[str, ...]:
    return tuple(address.strip() for given in addresses or () for address in given.split(","))


def _print_facts(heading: str, understood: Fields) -> None:
    typer.echo(heading)
    for label, value in understood.pairs:
        typer.echo(f"{label}: {show_invisible(value)}")


@app.command("list")
def list_schedules(as_json: AsJson = False) -> None:
    """Every schedule that you may manage, newest first."""
    with app_transaction() as (ctx, tx, actor):
        every = tx.schedules.all("-created_at", status=CONFIRMED)
        rows = [
            _row(ctx, tx, schedule, as_json)
            for schedule in every
            if may_manage_schedule(actor.person, schedule)
        ]
    columns = ["id", "status", "when", "next_run", "crew", "to", "text"]
    print_listing(
        rows, columns, as_json, "There are no schedules. Try `countersign schedules add`."
    )


def _row(ctx: AppContext, tx: Transaction, schedule: Schedule, in_full: bool) -> dict[str, Any]:
    row = schedule_row(ctx, tx, schedule)
    if in_full:
        return row
    when, text = timing(when_of(schedule)), excerpt(schedule.text, 40)
    to = (f"{at} (undelivered)" if at in row["undelivered"] else at for at in row["to"])
    return row | {"when": when, "to": ",".join(to), "text": text}


@app.command()
def run(schedule: Id) -> None:
    """Run it once now. Its due times stay as they are."""
    mission = run_use_case(run_now, schedule)
    typer.echo(f"Schedule {schedule} runs as mission {mission.id}.")


@app.command()
def pause(schedule: Id) -> None:
    """Let no more runs start."""
    run_use_case(pause_schedule, schedule)
    typer.echo(f"Schedule {schedule} is paused.")


@app.command()
def resume(schedule: Id) -> None:
    """Go on from the next due time."""
    run_use_case(resume_schedule, schedule)
    typer.echo(f"Schedule {schedule} is active again.")


@app.command()
def delete(schedule: Id) -> None:
    """Delete it. Its missions and their receipts stay."""
    run_use_case(delete_schedule, schedule)
    typer.echo(f"Schedule {schedule} is deleted.")


@app.command()
def preview(
    when: Phrase,
    zone: Zone = "",
    after: Annotated[
        str, typer.Option(metavar="ISO", help="Default: now. With no offset, it is in the zone.")
    ] = "",
    count: Annotated[int, typer.Option(min=1, max=10_000, help="How many times to print.")] = 5,
) -> None:
    """Print the next times, one a line. Stores nothing and calls no model."""
    if zone:
        known, now = read_zone(zone), datetime.now(UTC)
    else:
        with app_transaction() as (ctx, tx, actor):
            known, now = actor.person.timezone or ctx.settings.zone, tx.now
    start = _instant(after) if after else now
    if start.tzinfo is None:
        start = start.replace(tzinfo=parse_when(when, known, start.replace(tzinfo=known)).zone)
    read = parse_when(when, known, start)
    for due in coming_runs(read, start, count):
        typer.echo(due.astimezone(read.zone).isoformat())


def _instant(text: str) -> datetime:
    try:
        instant = datetime.fromisoformat(text)
    except ValueError as error:
        hint = f"{text!r} is not an ISO 8601 time. Write it like 2027-03-28T00:00:00Z."
        raise typer.BadParameter(hint, param_hint="--after") from error
    if not 1970 <= instant.year <= 2900:
        raise Refusal("--after must lie between the years 1970 and 2900.")
    return instant
