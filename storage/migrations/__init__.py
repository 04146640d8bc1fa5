"""Brings a database up to this release's tables. Alembic is imported only when there is work."""

from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from storage.database import Database

if TYPE_CHECKING:
    from alembic.config import Config

_FOLDER = Path(__file__).parent


class NewerDatabase(Exception):
    """The database was written by a later release."""


def known_versions() -> list[str]:
    return sorted(path.name[:4] for path in (_FOLDER / "versions").glob("[0-9]*.py"))


def stored_version(db: Database) -> str | None:
    with db.snapshot() as tx:
        if not sa.inspect(tx.connection).has_table("alembic_version"):
            return None
        return tx.connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def alembic_config(connection: sa.Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    config.set_main_option("file_template", "%%(rev)s_%%(slug)s")
    return config


def is_outdated(db: Database) -> bool:
    """It has the tables of an earlier release."""
    return stored_version(db) in known_versions()[:-1]


def require_known(version: str | None) -> None:
    known = known_versions()
    if version is not None and version not in known:
        raise NewerDatabase(
            f"The database is at version {version}, and this release knows {known[-1]} at most. "
            "Install the newer release again, or restore a backup made with this one."
        )


def migrate(db: Database) -> None:
    version = stored_version(db)
    if version == known_versions()[-1]:
        return
    require_known(version)
    from alembic import command

    with db.transaction() as tx:
        command.upgrade(alembic_config(tx.connection), "head")
