"""Steers SQLite to the index that names one mission or one item.

Without statistics it takes an index on a status for as good as one on a mission's id, and then
reads every waiting approval to find one. Statistics would mislead it while a database is young.
"""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

_NARROW = {"id", "mission_id", "log", "approval_id", "outbox_id", "inbox_id", "parent", "joined_to"}


class _Unindexed(FunctionElement[Any]):
    inherit_cache = True


@compiles(_Unindexed)
def _plainly(element: _Unindexed, compiler: SQLCompiler, **options: Any) -> str:
    return compiler.process(element.clauses, **options)


@compiles(_Unindexed, "sqlite")
def _with_a_plus(element: _Unindexed, compiler: SQLCompiler, **options: Any) -> str:
    """The unary plus changes no value, but SQLite uses no index for an expression."""
    return "+" + compiler.process(element.clauses, **options)


def unindexed(column: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    return sa.type_coerce(_Unindexed(column), column.type)


def column_to_test(table: sa.Table, name: str, equal: Collection[str]) -> sa.ColumnElement[Any]:
    """`equal` names the columns that the statement compares with a single value."""
    leading = {"id", *(index.columns.keys()[0] for index in table.indexes)}
    has_better = _NARROW & leading & {*equal}
    if has_better and name in leading and name not in has_better:
        return _Unindexed(table.c[name])
    return table.c[name]
