"""What commands share: loading them, common options, the database, and files in and out."""

import os
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta, tzinfo
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, Concatenate, ParamSpec, TypeVar

import typer

from core.base.errors import Refusal
from core.base.paths import expanded
from core.base.wording import listing
from gateway.console import tell

if TYPE_CHECKING:
    from core.base.files import File, StoredFile
    from core.contracts.context import AppContext
    from core.people.identity import Actor, Person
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
Attached = Annotated[
    list[Path] | None,
    typer.Option(
        "--file", metavar="FILE", exists=True, dir_okay=False, help="Attach it. Can be repeated."
    ),
]
Folder = Annotated[
    Path | None,
    typer.Option(
        "--out",
        metavar="FOLDER",
        file_okay=False,
        help="Where files are saved. Default: ./countersign-MISSION.",
    ),
]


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
    """`target` is MODULE:NAME in this package: a function, or a group. NAME defaults to `app`."""
    module, _, name = target.partition(":")
    command = getattr(import_module(f"gateway.cli.{module}"), name or "app")
    if isinstance(command, typer.Typer):
        return command
    app = new_app()
    app.command()(command)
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
def bare_snapshot() -> Iterator[tuple[tzinfo, "Transaction", "Person"]]:
    """A read that needs no crews, tools or models, and so does not wait for their imports."""
    from core.contracts.settings import Rules, Settings
    from core.people.identity import local_person
    from gateway.config import allowed_accounts, read_clock, read_config, team_zone
    from gateway.environment import home_folder, read_environment
    from gateway.upgrade import follow_settings, open_database

    home = home_folder()
    env, config = read_environment(home)[0], read_config(home)
    rules = {name: getattr(config, name) for name in Rules.model_fields}
    settings = Settings.model_construct(**rules, allowed=allowed_accounts(env))
    with closing(open_database(home, env, read_clock(env), wait=False)) as db:
        follow_settings(db, settings)
        with db.snapshot() as tx:
            yield team_zone(config) or UTC, tx, local_person(settings, tx)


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
    from core.contracts.section import parse_duration

    try:
        return parse_duration(typed)
    except ValueError as error:
        raise typer.BadParameter(f"{error}.", param_hint=option) from error


def instant(ctx: "AppContext", at: datetime | None) -> str | None:
    """ISO 8601, in the team's time zone."""
    return at.astimezone(ctx.settings.zone).isoformat(timespec="seconds") if at else None


def read_attachment(ctx: "AppContext", path: Path) -> "File":
    import mimetypes

    from core.base.files import File
    from core.inbox.limits import check_files
    from core.records.files import safe_name

    try:
        with expanded(path).open("rb") as file:
            data = file.read((ctx.settings.limits.file_megabytes << 20) + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", "That is not a path")
        raise Refusal(f"{path} cannot be read: {reason}.") from error
    check_files(ctx, [(path.name, len(data))])
    media_type = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
    return File(safe_name(path.name), media_type, data)


def save_files(
    ctx: "AppContext",
    tx: "Transaction",
    files: Iterable["StoredFile"],
    mission: str,
    folder: Path | None,
) -> list[Path]:
    folder = folder or Path(f"countersign-{mission}")
    try:
        return [_save(folder, Path(file.name).name, tx.load(file.blob)) for file in files]
    except OSError as error:
        raise Refusal(
            f"Nothing could be saved in {folder}: {error.strerror}. The files are still stored: "
            f"`countersign missions show {mission} --out FOLDER` saves them elsewhere."
        ) from error


def _save(folder: Path, name: str, data: bytes) -> Path:
    """Never overwrites: if another file has the name, a number is added."""
    folder.mkdir(parents=True, exist_ok=True)
    wanted = path = folder / name
    number = 1
    while True:
        try:
            with open(path, "xb", opener=_for_the_owner) as file:
                file.write(data)
        except FileExistsError:
            if not (path.is_file() and path.read_bytes() == data):
                number += 1
                path = wanted.with_stem(f"{wanted.stem}-{number}")
                continue
        return path


@contextmanager
def private_file(path: Path, mode: str) -> Iterator[IO[Any]]:
    """For what holds people's words. Only its owner may read it, even if it was there before."""
    encoding = None if "b" in mode else "utf-8"
    try:
        with open(path, mode, encoding=encoding, opener=_for_the_owner) as file:
            if path.is_file():
                os.fchmod(file.fileno(), 0o600)
            yield file
    except FileExistsError:
        raise Refusal(f"{path} exists already. Delete it, or name another --out.") from None
    except OSError as error:
        raise Refusal(f"{path} cannot be written: {error.strerror}. Name another --out.") from error


def _for_the_owner(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
