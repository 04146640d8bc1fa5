"""Opens the database that the environment names: PostgreSQL, or the file in the home folder."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_fixed

from core.base.errors import BadSetting, needs_extra
from core.contracts.section import parse_duration
from gateway.environment import DATABASE_FILE, DATABASE_URL
from storage.database import Clock, Database
from storage.errors import BadDatabaseUrl, StorageUnavailable
from storage.migrations import NewerDatabase, migrate

log = logging.getLogger(__name__)

if TYPE_CHECKING:
    from storage.postgres.database import PostgresDatabase
_TAKEOVER = "COUNTERSIGN_TAKEOVER_AFTER"


def open_unmigrated(home: Path, env: Mapping[str, str]) -> Database:
    """Its tables may be another release's."""
    return open_and_update(home, env, partial(datetime.now, UTC), lambda db: None, wait=False)


def open_and_update(
    home: Path,
    env: Mapping[str, str],
    clock: Clock,
    update: Callable[[Database], None],
    *,
    wait: bool,
) -> Database:
    if url := env.get(DATABASE_URL):
        return open_postgres(url, DATABASE_URL, env, clock, update, wait=wait)
    db = Database(home / DATABASE_FILE, clock)
    with _as_bad_setting(DATABASE_URL):
        update(db)
    return db


def open_postgres(
    url: str,
    setting: str,
    env: Mapping[str, str],
    clock: Clock,
    update: Callable[[Database], None] = migrate,
    *,
    wait: bool = False,
) -> "PostgresDatabase":
    """`setting` is where the URL came from, for messages."""
    if not (find_spec("psycopg") and find_spec("procrastinate")):
        raise BadSetting(needs_extra(setting, "postgres"))
    from storage.postgres.database import PostgresDatabase

    with _as_bad_setting(setting):
        db = PostgresDatabase(url, clock, _takeover_seconds(env), env.get("PGPASSWORD"))
        transient = retry_if_exception_type(StorageUnavailable if wait else ())
        for attempt in Retrying(retry=transient, wait=wait_fixed(0.5), before_sleep=_log_once):
            with attempt:
                db.prepare()
                update(db)
    return db


def _log_once(state: RetryCallState) -> None:
    if state.outcome and state.attempt_number == 1:
        log.error("%s Waiting for it.", state.outcome.exception())


def passwords_in(env: Mapping[str, str]) -> set[str]:
    found = re.findall(r"(?:://[^:/@]*:([^@]+)@|[?&]password=([^&]+))", env.get(DATABASE_URL, ""))
    return {unquote(before_host or in_query) for before_host, in_query in found}


@contextmanager
def _as_bad_setting(setting: str) -> Iterator[None]:
    try:
        yield
    except NewerDatabase as error:
        raise BadSetting(str(error)) from error
    except BadDatabaseUrl as error:
        raise BadSetting(f"{setting} {error}") from error


def _takeover_seconds(env: Mapping[str, str]) -> float:
    try:
        silence = parse_duration(env.get(_TAKEOVER, "15s"))
    except ValueError as error:
        raise BadSetting(f"{_TAKEOVER}: {error}.") from error
    if not timedelta(seconds=2) <= silence <= timedelta(hours=1):
        raise BadSetting(f"{_TAKEOVER} is {env[_TAKEOVER]}. Choose between 2s and 1h.")
    return silence.total_seconds()
