"""An admin saves a crew file. One with a mistake never reaches the crews folder."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from core.base.audit import record_for_gateway
from core.base.errors import BadSetting, Refusal
from core.base.scratch import scratch_folder
from core.base.wording import listing
from core.contracts.context import AppContext
from core.contracts.crew import Crew
from core.knowledge.file_sync import catch_up, publish_file
from core.people.identity import Actor
from core.people.permissions import require_admin
from storage.statuses import ScheduleStatus
from storage.transaction import Transaction

Check = Callable[[Path], Crew]
"""Raises `BadSetting`."""


def own_file(folder: Path, name: str) -> Path | None:
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    named = (p for p in paths if p.stem == name and p.suffix.lower() in (".yaml", ".yml"))
    return next((path for path in named if path.is_file()), None)


def version_of(path: Path | None) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path else ""


async def save_crew(
    ctx: AppContext,
    actor: Actor,
    folder: Path,
    check: Check,
    text: str,
    *,
    name: str | None,
    version: str = "",
) -> str:
    """Returns its name. `name` is None for a new crew; `version` is of the file that was edited."""
    require_admin(actor, "change a crew")
    ctx.services.masker.refuse_secrets(text, "The crew")
    try:
        return await ctx.write(_save, actor, folder, check, text, name, version)
    except OSError as error:
        raise Refusal(f"{folder} cannot be written to: {error.strerror}.") from error


async def delete_crew(
    ctx: AppContext, actor: Actor, folder: Path, name: str, version: str, *, restores: bool
) -> None:
    """Deletes the team's own file. That `restores` the built-in crew, if there is one."""
    require_admin(actor, "delete a crew")
    try:
        await ctx.write(_delete, actor, folder, name, version, restores)
    except OSError as error:
        raise Refusal(f"{folder} cannot be written to: {error.strerror}.") from error


def _require_unscheduled(ctx: AppContext, tx: Transaction, name: str) -> None:
    in_use = (ScheduleStatus.ACTIVE, ScheduleStatus.PAUSED)
    if ids := [f"schedule {row.id}" for row in tx.schedules.all(crew=name, status=in_use)]:
        raise Refusal(
            f"This crew is needed for {listing(ids)}. Choose another crew there first, or delete "
            "the schedule."
        )


def _delete(
    ctx: AppContext,
    tx: Transaction,
    actor: Actor,
    folder: Path,
    name: str,
    version: str,
    restores: bool,
) -> None:
    if not restores:
        _require_unscheduled(ctx, tx, name)
    behind, path = catch_up(ctx, tx, folder, name), own_file(folder, name)
    if behind or path is None or version_of(path) != version:
        raise Refusal("The file has changed since you opened it, so it stays. Look at it again.")
    path.unlink()
    details = {"crew": path.stem, "person": actor.person.id, "door": actor.door}
    record_for_gateway(tx, "crew.deleted", details)
    publish_file(ctx, tx, path)


def _note_saved(ctx: AppContext, tx: Transaction, actor: Actor, path: Path, text: str) -> None:
    details = {"crew": path.stem, "person": actor.person.id, "door": actor.door, "file": text}
    record_for_gateway(tx, "crew.saved", details)
    publish_file(ctx, tx, path)


def _save(
    ctx: AppContext,
    tx: Transaction,
    actor: Actor,
    folder: Path,
    check: Check,
    text: str,
    name: str | None,
    version: str,
) -> str:
    """In a transaction, because only the database puts the saves of several machines in order."""
    folder.mkdir(exist_ok=True)
    with scratch_folder(folder, folder.parent) as aside:
        staged = Path(aside, f"{name or 'crew'}.yaml")
        with staged.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        try:
            crew = check(staged)
        except BadSetting as error:
            raise Refusal(str(error)) from error
        behind = catch_up(ctx, tx, folder, crew.name)
        known = {
            known.lower() for known in (*ctx.services.crews.all(), *ctx.services.crews.problems())
        }
        if name is None and crew.name.lower() in known:
            raise Refusal(f"There is a crew named {crew.name} already. Choose another name.")
        if name not in (None, crew.name):
            raise Refusal(f"This crew's name has to stay {name}. For another name, use Copy.")
        present = own_file(folder, crew.name)
        # The file has this very text if the transaction is run again after a failed commit.
        if behind or version_of(present) not in (version, version_of(staged)):
            raise Refusal(
                "The file has changed since you opened it. Copy your text, open the crew again "
                "and compare."
            )
        saved = staged.replace(present or folder / f"{crew.name}.yaml")
    _note_saved(ctx, tx, actor, saved, text)
    return saved.stem
