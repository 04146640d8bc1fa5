"""What every command shares: its Typer app, the gateway's parts, and how listings are printed."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from core.errors import Refusal
from core.files import saved_text
from core.screening import show_invisible
from core.wording import listing

if TYPE_CHECKING:
    from core.desk import Desk
    from core.people.identity import Actor
    from storage.transaction import Transaction

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON array.")]
Limit = Annotated[
    int | None, typer.Option(min=1, max=10**9, metavar="N", help="Only the newest N.")
]
WithStatus = Annotated[str, typer.Option("--status", help="Only those with this status.")]
Status = TypeVar("Status", bound=StrEnum)

_LARGEST_INPUT = 8 << 20


def new_app(help: str | None = None) -> typer.Typer:
    # Typer's tracebacks can show local variables, and those hold tokens.
    return typer.Typer(
        help=help,
        add_completion=False,
        no_args_is_help=help is not None,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["--help", "-h"]},
    )


@contextmanager
def at_the_desk(*, writing: bool = False) -> Iterator[tuple["Desk", "Transaction", "Actor"]]:
    """One transaction, as the terminal's person. Says so if its work has to wait for a gateway."""
    from gateway.wiring import assemble, terminal_actor

    gateway = assemble()
    db = gateway.desk.db
    try:
        with db.transaction() if writing else db.snapshot() as tx:
            yield gateway.desk, tx, terminal_actor(gateway.desk, tx)
            left_over = _leaves_work(tx)
    finally:
        db.close()
    if left_over and not gateway.is_running:
        typer.echo(
            "No gateway is running, so the rest is queued until `countersign run`.", err=True
        )


@contextmanager
def at_the_records() -> Iterator[tuple[tzinfo, "Transaction"]]:
    """A read that needs no crews, tools or models, and so does not wait for their imports."""
    from gateway.clock import read_clock, team_zone
    from gateway.config import read_config
    from gateway.databases import open_database
    from gateway.environment import home_folder, read_environment

    home = home_folder()
    env, config = read_environment(home)[0], read_config(home)
    with (
        closing(open_database(home, env, read_clock(env), patient=False)) as db,
        db.snapshot() as tx,
    ):
        yield team_zone(config) or UTC, tx


def _leaves_work(tx: "Transaction") -> bool:
    jobs = "jobs" in tx.touched and (
        tx.jobs.first(status="QUEUED", run_at=tx.now)
        or tx.jobs.first(status="QUEUED", created_at=tx.now)
    )
    return bool(jobs or ("outbox" in tx.touched and tx.outbox.first(status="PENDING")))


def read_input(path: Path) -> str:
    """The text of a file, or of standard input for "-"."""
    piped = str(path) == "-"
    if piped and sys.stdin is None:
        raise Refusal("Standard input is closed, so there is nothing to read for -.")
    with nullcontext(sys.stdin.buffer) if piped else path.open("rb") as source:
        data = source.read(_LARGEST_INPUT + 1)
    name = "Standard input" if piped else path
    if len(data) > _LARGEST_INPUT:
        raise Refusal(f"{name} is over {_LARGEST_INPUT >> 20} MB, which is too long for a text.")
    try:
        return saved_text(data)
    except UnicodeDecodeError as error:
        raise Refusal(f"{name} is not UTF-8 text. Save it again as UTF-8.") from error


def status_filter(kind: type[Status], typed: str) -> dict[str, Any]:
    if typed and typed.upper() not in kind.__members__:
        raise typer.BadParameter(f"use {listing(kind, 'or')}.", param_hint="--status")
    return {"status": kind(typed.upper())} if typed else {}


def instant(desk: "Desk", at: datetime | None) -> str | None:
    """ISO 8601, in the team's time zone."""
    return at.astimezone(desk.zone).isoformat(timespec="seconds") if at else None


def tell(text: str, *, aside: bool = False) -> None:
    """`aside` goes to standard error. Either way, control characters are spelled out."""
    typer.echo(show_invisible(text), err=aside)


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2, default=_jsonable))


def print_facts(facts: Mapping[str, object]) -> None:
    """One labelled value a line. Empty ones are left out."""
    given = {name: value for name, value in facts.items() if value not in (None, "")}
    width = max(map(len, given))
    for name, value in given.items():
        typer.echo(f"{name:<{width}}  {_cell(value)}")


def print_listing(
    rows: Sequence[Mapping[str, Any]], columns: Sequence[str], as_json: bool, empty: str
) -> None:
    if as_json:
        print_json(rows)
    elif not rows:
        typer.echo(empty)
    else:
        table = [[name.upper().replace("_", " ") for name in columns]]
        table += [[_cell(row[name]) for name in columns] for row in rows]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        typer.echo("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in table))


def _cell(value: object) -> str:
    return "-" if value is None else show_invisible(" ".join(str(value).split()))


def _jsonable(value: object) -> float | str:
    return float(value) if isinstance(value, Decimal) else str(value)
