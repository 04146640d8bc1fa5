"""Alembic's entry point. It runs inside the caller's transaction."""

from typing import Any, Literal

import sqlalchemy as sa
from alembic import context

import storage.transaction  # noqa: F401 - importing it declares every table
from storage.schema import metadata


def _plain_type(kind: str, item: Any, autogen: object) -> str | Literal[False]:
    # A migration must outlive our own column types.
    if kind == "type" and isinstance(item, sa.TypeDecorator):
        return f"sa.{item.impl!r}"
    return False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_item=_plain_type,
    # The full-text index is written by hand, and no row type declares it.
    include_name=lambda name, kind, parents: not (name or "").startswith("search_index"),
)
context.run_migrations()
