"""Checks the disk, the database and the signing key. It upgrades and repairs nothing."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path

from core.base.errors import BadSetting
from core.base.signing import KEY_FILE, Signer
from core.contracts.checks import Finding, Verdict, explained
from gateway.databases import open_as_it_is
from gateway.environment import DATABASE_FILE, DATABASE_URL
from storage.copying import first_damage
from storage.errors import StorageUnavailable, UnusableDatabase
from storage.migrations import known_versions, stored_version

_FULL, _LOW = 50 << 20, 500 << 20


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
    yield check_disk_space(shutil.disk_usage(home).free)


def check_disk_space(free: int) -> Finding:
    amount = f"{free / (1 << 30):,.1f} GiB" if free >= 1 << 30 else f"{free >> 20} MiB"
    if free >= _LOW:
        return Finding("disk", Verdict.OK, f"{amount} is free.")
    return Finding(
        "disk",
        Verdict.FAILED if free < _FULL else Verdict.WARNING,
        f"Only {amount} is free, and the gateway waits when the disk is full.",
        "Free some space. `retention` in config.yaml limits what is kept.",
    )


def check_database(home: Path, env: Mapping[str, str]) -> tuple[Finding, bool]:
    """The flag says that opening it for use would create or upgrade nothing under a gateway."""
    path, is_sqlite = home / DATABASE_FILE, DATABASE_URL not in env
    if is_sqlite and not path.exists():
        return Finding("database", Verdict.OK, f"{path} is new."), True
    if is_sqlite and not os.access(path, os.R_OK | os.W_OK):
        problem, remedy = f"{path} cannot be written to.", "Run this as the user who owns it."
        return Finding("database", Verdict.FAILED, problem, remedy), False
    try:
        with closing(open_as_it_is(home, env)) as db:
            if is_sqlite and (damage := first_damage(db)):
                problem = f"{path} is damaged ({damage})."
                remedy = "Restore a backup with `countersign restore`."
                return Finding("database", Verdict.FAILED, problem, remedy), False
            version = stored_version(db)
            return _check_version(db.place, version), version == known_versions()[-1]
    except (BadSetting, UnusableDatabase) as error:
        return explained("database", error), False
    except StorageUnavailable as error:
        remedy = f"Check that the server is up, and the user, password and name in {DATABASE_URL}."
        if is_sqlite:
            remedy = "Check the disk, and that no other program holds the file."
        return Finding("database", Verdict.FAILED, str(error), remedy), False


def _check_version(place: str, version: str | None) -> Finding:
    known = known_versions()
    if version == known[-1]:
        return Finding("database", Verdict.OK, f"{place} is up to date.")
    if version is None:
        empty = f"{place} is empty. The first start makes its tables."
        return Finding("database", Verdict.OK, empty)
    if version in known:
        remedy = "Restart the gateway, which upgrades it."
        return Finding("database", Verdict.WARNING, f"{place} is from an earlier release.", remedy)
    remedy = "Install that release again, or restore a backup made with this one."
    return Finding("database", Verdict.FAILED, f"{place} is from a later release.", remedy)


def check_key(home: Path) -> Finding:
    path = home / KEY_FILE
    if not os.access(path, os.F_OK):
        return Finding("signing_key", Verdict.OK, "There is none yet. The first start makes it.")
    try:
        key = Signer(path).key_id
    except BadSetting as error:
        return explained("signing_key", error)
    return Finding("signing_key", Verdict.OK, f"Receipts are signed with key {key}.")
