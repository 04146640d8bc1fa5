"""Plain reads and writes on one table. A condition is `column=value`, a tuple, or a comparison."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Generic

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql import operators
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from storage.schema import TABLES, Row
from storage.statements import Statement, Values

_NARROW = {"id", "mission_id", "log", "approval_id", "outbox_id", "inbox_id", "parent", "joined_to"}


class _Unindexed(FunctionElement[Any]):
    """Steers SQLite away from this column's index, to the one that names one mission or item.

    Without statistics it takes an index on a status for as good as one on a mission's id, and then
    reads every waiting approval to find one. Statistics would mislead it while a database is young.
    """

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


def _column_to_test(table: sa.Table, name: str, equal: Collection[str]) -> sa.ColumnElement[Any]:
    """`equal` names the columns that the statement compares with a single value."""
    leading = {"id", *(index.columns.keys()[0] for index in table.indexes)}
    has_better = _NARROW & leading & {*equal}
    if has_better and name in leading and name not in has_better:
        return _Unindexed(table.c[name])
    return table.c[name]


@dataclass(frozen=True)
class _Comparison:
    test: operators.OperatorType
    value: object


Below = partial(_Comparison, operators.lt)
AtMost = partial(_Comparison, operators.le)
Above = partial(_Comparison, operators.gt)
AtLeast = partial(_Comparison, operators.ge)
Not = partial(_Comparison, operators.ne)

_Shape = tuple[tuple[str, operators.OperatorType], ...]


def _split(where: Mapping[str, object]) -> tuple[_Shape, dict[str, object]]:
    shape, values = [], {}
    for name, value in where.items():
        test = operators.in_op if isinstance(value, tuple) else operators.eq
        if isinstance(value, _Comparison):
            test, value = value.test, value.value
        if value is None:
            test = operators.is_ if test is operators.eq else operators.is_not
        else:
            values[f"where_{name}"] = value
        shape.append((name, test))
    return tuple(shape), values


def _conditions(table: sa.Table, shape: _Shape) -> Iterator[sa.ColumnElement[bool]]:
    equal = [name for name, test in shape if test is operators.eq]
    for name, test in shape:
        column = _column_to_test(table, name, equal)
        value = sa.bindparam(f"where_{name}", type_=column.type, expanding=test is operators.in_op)
        yield column.operate(test, None if test in (operators.is_, operators.is_not) else value)


def _sort_key(table: sa.Table, shape: _Shape, key: str) -> sa.UnaryExpression[Any]:
    column, descending = table.c[key.removeprefix("-")], key.startswith("-")
    ordered = column.desc() if descending else column.asc()
    if not column.nullable or column.name in dict(shape):
        return ordered
    # Null is the least of values on SQLite, and by default the greatest on PostgreSQL.
    return ordered.nulls_last() if descending else ordered.nulls_first()


# Building a statement costs more than running it, so each shape is built once.
@cache
def _select(table: sa.Table, shape: _Shape, order: str, limit: int | None) -> Statement:
    keys = [_sort_key(table, shape, key) for key in order.split()]
    query = sa.select(table).where(*_conditions(table, shape)).order_by(*keys).limit(limit)
    return Statement(query)


@cache
def _statement(verb: str, table: sa.Table, shape: _Shape, *columns: str) -> Statement:
    if unknown := {*columns} - {*table.c.keys()}:
        raise KeyError(f"{table.name} has no column {unknown.pop()}")
    if verb == "insert":
        return Statement(sa.insert(table), columns)
    count = sa.select(sa.func.count()).select_from(table)
    statement: Any = {"count": count, "update": sa.update(table), "delete": sa.delete(table)}[verb]
    return Statement(statement.where(*_conditions(table, shape)), columns)


class Rows(Generic[Row]):
    def __init__(self, connection: sa.Connection, row_type: type[Row], touched: set[str]) -> None:
        self._connection = connection
        self._row_type = row_type
        self._table = TABLES[row_type]
        self._touched = touched

    def add(self, row: Row) -> Row:
        self._touched.add(self._table.name)
        values = dict(vars(row))
        if values["id"] != 0:
            _statement("insert", self._table, (), *values).change(self._connection, values)
            return row
        del values["id"]
        id = _statement("insert", self._table, (), *values).insert(self._connection, values)
        return self._row({"id": id, **values}.items())

    def get(self, id: str | int) -> Row | None:
        return self.first(id=id)

    def need(self, id: str | int) -> Row:
        """The row that another one points to."""
        rows = self._read({"id": id}, "", None)
        if not rows:
            raise LookupError(f"{self._table.name} has no row {id}")
        return rows[0]

    def first(self, order: str = "", **where: object) -> Row | None:
        rows = self._read(where, order, 1)
        return rows[0] if rows else None

    def all(self, order: str = "id", limit: int | None = None, **where: object) -> list[Row]:
        """`order` names columns, with a minus for descending: "-created_at id"."""
        return self._read(where, order, limit)

    def count(self, **where: object) -> int:
        shape, values = _split(where)
        return int(_statement("count", self._table, shape).scalars(self._connection, values)[0])

    def update(self, id: str | int, **values: object) -> None:
        self.change(values, id=id)

    def change(self, values: Mapping[str, object], **where: object) -> int:
        """A conditional update. The count says who won."""
        return self._write("update", where, values)

    def remove(self, **where: object) -> int:
        return self._write("delete", where, {})

    def _write(self, verb: str, where: Mapping[str, object], values: Mapping[str, object]) -> int:
        shape, bound = _split(where)
        statement = _statement(verb, self._table, shape, *values)
        count = statement.change(self._connection, {**bound, **values})
        if count:
            self._touched.add(self._table.name)
        return count

    def _read(self, where: Mapping[str, object], order: str, limit: int | None) -> list[Row]:
        if () in where.values():
            return []
        shape, values = _split(where)
        return self.select(_select(self._table, shape, order, limit), values)

    def select(self, statement: Statement, values: Values) -> list[Row]:
        """The rows of a statement that selects all of this table's columns."""
        rows = statement.rows(self._connection, values)
        return [self._row(zip(statement.names, row, strict=True)) for row in rows]

    def read(self, query: sa.Select[Any]) -> list[Row]:
        """The rows of a query that selects this table, and is built for one use."""
        result = self._connection.execute(query)
        names = tuple(result.keys())
        return [self._row_type(**dict(zip(names, row, strict=True))) for row in result]

    def _row(self, columns: Iterable[tuple[str, object]]) -> Row:
        # A frozen dataclass sets its fields one by one, which takes longer than the query did.
        row = object.__new__(self._row_type)
        vars(row).update(columns)
        return row
