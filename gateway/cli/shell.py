"""What every command shares: its Typer app, the gateway's parts, and how listings are printed."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from core.errors import Refusal
from core.screening import show_invisible

if TYPE_CHECKING:
    from core.desk import Desk
    from core.people.identity import Actor
    from storage.transaction import Transaction

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON array.")]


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
    from storage.database import StorageUnavailable

    gateway = assemble()
    db = gateway.desk.db
    try:
        with db.transaction() if writing else db.snapshot() as tx:
            yield gateway.desk, tx, terminal_actor(gateway.desk, tx)
    except StorageUnavailable as error:
        raise Refusal(f"{error} Nothing has changed; try again.") from error
    finally:
        db.close()
    if tx.touched & {"jobs", "outbox"} and not gateway.is_running:
        typer.echo(
            "No gateway is running, so the rest is queued until `countersign run`.", err=True
        )


def print_listing(
    rows: Sequence[Mapping[str, Any]], columns: Sequence[str], as_json: bool, empty: str
) -> None:
    if as_json:
        typer.echo(json.dumps(rows, indent=2, default=str))
    elif not rows:
        typer.echo(empty)
    else:
        table = [[name.upper().replace("_", " ") for name in columns]]
        table += [[_cell(row[name]) for name in columns] for row in rows]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for line in table:
            typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def _cell(value: object) -> str:
    return "-" if value is None else show_invisible(" ".join(str(value).split()))
