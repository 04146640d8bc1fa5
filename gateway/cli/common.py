"""What commands share: loading them, common options, and access to the database."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta, tzinfo
from enum import StrEnum
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, Concatenate, ParamSpec, TypeVar

import typer

from core.base.wording import listing
from gateway.console import tell

if TYPE_CHECKING:
    from core.contracts.context import AppContext
    from core.people.identity import Actor
    from gateway.wiring import Gateway
    from storage.transaction import Transaction

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON array.")]
AsJsonObject = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Limit = Annotated[
    int | None, typer.Option(min=1, max=10**9, metavar="N", help="Only the newest N.")
]
WithStatus = Annotated[str, typer.Option("--status", help="Only those with this status.")]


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


def load_command(target: str) -> typer.Typer:
    """`target` is MODULE:FUNCTION in this package, or a MODULE that has its own `app`."""
    name, _, function = target.partition(":")
    module = import_module(f"gateway.cli.{name}")
    app: typer.Typer = new_app() if function else module.app
    if function:
        app.command()(getattr(module, function))
    return app


@contextmanager
def app_transaction(
    *, writing: bool = False
) -> Iterator[tuple["AppContext", "Transaction", "Actor"]]:
    """One transaction, as the terminal's person. Says so if its work has to wait for a gateway."""
    from gateway.wiring import assemble, terminal_actor

    gateway = assemble()
    with closing(gateway.ctx.db) as db, db.transaction() if writing else db.snapshot() as tx:
        yield gateway.ctx, tx, terminal_actor(gateway.ctx, tx)
        queued = _queued_work(tx)
    if queued and not gateway.is_running:
        tell("No gateway is running, so the rest is queued until `countersign run`.", aside=True)


def run_use_case(
    use_case: Callable[Concatenate["AppContext", "Transaction", "Actor", Arguments], Result],
    *args: Arguments.args,
    **kwargs: Arguments.kwargs,
) -> Result:
    with app_transaction(writing=True) as (ctx, tx, actor):
        return use_case(ctx, tx, actor, *args, **kwargs)


def run_with_gateway(work: Callable[["Gateway", "Actor"], Awaitable[Result]]) -> Result:
    """For work that is more than one transaction. It runs as the terminal's person."""
    import asyncio
    import logging

    from gateway.logs import start_logging
    from gateway.wiring import assemble, closing, terminal_actor

    async def run() -> Result:
        async with closing(assemble()) as gateway:
            start_logging(gateway.ctx.services.masker, logging.WARNING)
            return await work(gateway, await gateway.ctx.read(terminal_actor))

    return asyncio.run(run())


@contextmanager
def bare_snapshot() -> Iterator[tuple[tzinfo, "Transaction"]]:
    """A read that needs no crews, tools or models, and so does not wait for their imports."""
    from gateway.clock import read_clock, team_zone
    from gateway.config import read_config
    from gateway.environment import home_folder, read_environment
    from gateway.upgrade import open_database

    home = home_folder()
    env, config = read_environment(home)[0], read_config(home)
    with (
        closing(open_database(home, env, read_clock(env), wait=False)) as db,
        db.snapshot() as tx,
    ):
        yield team_zone(config) or UTC, tx


def _queued_work(tx: "Transaction") -> bool:
    jobs = "jobs" in tx.touched and (
        tx.jobs.first(status="QUEUED", run_at=tx.now)
        or tx.jobs.first(status="QUEUED", created_at=tx.now)
    )
    return bool(jobs or ("outbox" in tx.touched and tx.outbox.first(status="PENDING")))


def status_filter(kind: type[StrEnum], typed: str) -> dict[str, Any]:
    if typed and typed.upper() not in kind.__members__:
        raise typer.BadParameter(f"use {listing(kind, 'or')}.", param_hint="--status")
    return {"status": kind(typed.upper())} if typed else {}


def duration_option(typed: str, option: str) -> timedelta:
    from core.contracts.settings import parse_duration

    try:
        return parse_duration(typed)
    except ValueError as error:
        raise typer.BadParameter(f"{error}.", param_hint=option) from error


def instant(ctx: "AppContext", at: datetime | None) -> str | None:
    """ISO 8601, in the team's time zone."""
    return at.astimezone(ctx.settings.zone).isoformat(timespec="seconds") if at else None
