"""Pages that go on after a given row, newest first, so a late page costs no more than the first."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic

import sqlalchemy as sa

from storage.queries.pages import of_missions
from storage.queries.visibility import Condition, Viewer, decidable, visible_inbox, visible_missions
from storage.rows import Rows
from storage.schema import TABLES, Row
from storage.tables.approvals import Approval
from storage.tables.chat import InboxItem
from storage.tables.missions import Destination, Mission
from storage.tables.record import Receipt
from storage.tables.schedules import Schedule
from storage.transaction import Transaction

_missions, _approvals = TABLES[Mission], TABLES[Approval]
_receipts, _destinations = TABLES[Receipt], TABLES[Destination]
_BATCH = 50


@dataclass(frozen=True)
class Wanted(Generic[Row]):
    last: Row | None
    limit: int
    where: Mapping[str, object]
    """A tuple allows each of its values, and None any value."""


def missions(
    tx: Transaction, wanted: Wanted[Mission], viewer: Viewer, *, with_receipt: bool = False
) -> list[Mission]:
    signed = [sa.exists().where(_receipts.c.mission_id == _missions.c.id)] if with_receipt else []
    return _page(tx, Mission, wanted, [visible_missions(tx, viewer).test, *signed])


def approvals(tx: Transaction, wanted: Wanted[Approval], viewer: Viewer) -> list[Approval]:
    seen = of_missions(_approvals, visible_missions(tx, viewer))
    return _page(tx, Approval, wanted, [seen])


def open_to(tx: Transaction, viewer: Viewer, room: str | None) -> Iterator[Approval]:
    """Every open approval that the viewer may decide. With `room`, those that are shown there."""
    tests = [decidable(tx, viewer)]
    if room is not None:
        shown = (
            _destinations.c.mission_id == _approvals.c.mission_id,
            _destinations.c.room == room,
        )
        tests.append(sa.exists().where(*shown))
    last: Approval | None = None
    while page := _page(tx, Approval, Wanted(last, _BATCH, {}), tests):
        yield from page
        last = page[-1]


def count_open_to(tx: Transaction, viewer: Viewer) -> int:
    query = sa.select(sa.func.count()).select_from(_approvals).where(decidable(tx, viewer))
    return tx.connection.execute(query).scalar_one()


def inbox(tx: Transaction, wanted: Wanted[InboxItem], viewer: Viewer) -> list[InboxItem]:
    return _page(tx, InboxItem, wanted, [visible_inbox(tx, viewer).test], "received_at")


def schedules(tx: Transaction, wanted: Wanted[Schedule]) -> list[Schedule]:
    return _page(tx, Schedule, wanted, [])


def _page(
    tx: Transaction,
    kind: type[Row],
    wanted: Wanted[Row],
    tests: Sequence[Condition],
    by: str = "created_at",
) -> list[Row]:
    table = TABLES[kind]
    time, query = table.c[by], sa.select(table).where(*tests)
    for name, value in wanted.where.items():
        if value is not None:
            query = query.where(table.c[name].in_(value if isinstance(value, tuple) else [value]))
    if wanted.last is not None:
        last: dict[str, Any] = vars(wanted.last)
        query = query.where(time <= last[by], (time < last[by]) | (table.c.id < last["id"]))
    query = query.order_by(time.desc(), table.c.id.desc()).limit(wanted.limit)
    return Rows(tx.connection, kind, tx.touched).read(query)
