"""What is kept: the disk, the database and the signing key. Nothing is upgraded or mended."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from core.base.errors import BadSetting
from core.base.signing import KEY_FILE, Signer
from core.contracts.checks import Finding, Verdict, explained
from gateway.databases import open_as_it_is
from gateway.environment import DATABASE_FILE, DATABASE_URL
from storage.copying import first_damage
from storage.database import Database
from storage.errors import StorageUnavailable, UnusableDatabase
from storage.migrations import known_versions, stored_version

_FULL, _LOW = 50 << 20, 500 << 20


@dataclass(frozen=True)
class DatabaseState:
    finding: Finding
    may_open: bool = False
    """Opening it as other commands do would upgrade nothing under a running gateway."""


def check_home(home: Path) -> Iterator[Finding]:
    exposed = [
        name
        for name in (".env", KEY_FILE, DATABASE_FILE)
        if os.access(home / name, os.F_OK)
        and (home / name).stat().st_mode & 0o044
        and home.stat().st_mode & 0o011
    ]
    if not os.access(home, os.R_OK | os.W_OK | os.X_OK):
        remedy = "Run this as the user who owns it, or set COUNTERSIGN_HOME."
        yield Finding("home", Verdict.FAILED, f"{home} cannot be written to.", remedy)
    elif exposed:
        problem = f"Other users of this machine can read {', '.join(exposed)}."
        yield Finding("home", Verdict.WARNING, problem, f"Run: chmod 700 {home}")
    else:
        yield Finding("home", Verdict.OK, str(home))
    yield judge_space(shutil.disk_usage(home).free)


def judge_space(free: int) -> Finding:
    amount = f"{free / (1 << 30):,.1f} GiB" if free >= 1 << 30 else f"{free >> 20} MiB"
    if free >= _LOW:
        return Finding("disk", Verdict.OK, f"{amount} is free.")
    return Finding(
        "disk",
        Verdict.FAILED if free < _FULL else Verdict.WARNING,
        f"Only {amount} is free, and the gateway waits when the disk is full.",
        "Free some space. `retention` in config.yaml limits what is kept.",
    )


def check_database(home: Path, env: Mapping[str, str]) -> DatabaseState:
    path = home / DATABASE_FILE
    if DATABASE_URL not in env and not path.exists():
        return DatabaseState(Finding("database", Verdict.OK, f"{path} is new."), may_open=True)
    if DATABASE_URL not in env and not os.access(path, os.R_OK | os.W_OK):
        problem, remedy = f"{path} cannot be written to.", "Run this as the user who owns it."
        return DatabaseState(Finding("database", Verdict.FAILED, problem, remedy))
    try:
        with closing(open_as_it_is(home, env)) as db:
            if not db.shared and (damage := first_damage(db)):
                problem = f"{path} is damaged ({damage})."
                remedy = "Restore a backup with `countersign restore`."
                return DatabaseState(Finding("database", Verdict.FAILED, problem, remedy))
            return _check_version(db)
    except (BadSetting, UnusableDatabase) as error:
        return DatabaseState(explained("database", error))
    except StorageUnavailable as error:
        remedy = (
            f"Check that the server is up, and the user, password and name in {DATABASE_URL}."
            if DATABASE_URL in env
            else "Check the disk, and that no other program holds the file."
        )
        return DatabaseState(Finding("database", Verdict.FAILED, str(error), remedy))


def _check_version(db: Database) -> DatabaseState:
    version, known = stored_version(db), known_versions()
    if version == known[-1]:
        return DatabaseState(Finding("database", Verdict.OK, f"{db.place} is up to date."), True)
    if version is None:
        empty = f"{db.place} is empty. The first start makes its tables."
        return DatabaseState(Finding("database", Verdict.OK, empty))
    if version in known:
        status, release = Verdict.WARNING, "an earlier"
        remedy = "Restart the gateway, which upgrades it."
    else:
        status, release = Verdict.FAILED, "a later"
        remedy = "Install that release again, or restore a backup made with this one."
    return DatabaseState(
        Finding("database", status, f"{db.place} is from {release} release.", remedy)
    )


def check_key(home: Path) -> Finding:
    path = home / KEY_FILE
    if not os.access(path, os.F_OK):
        return Finding("signing_key", Verdict.OK, "There is none yet. The first start makes it.")
    try:
        key = Signer(path).key_id
    except BadSetting as error:
        return explained("signing_key", error)
    return Finding("signing_key", Verdict.OK, f"Receipts are signed with key {key}.")
