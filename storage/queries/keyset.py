"""Pages that go on after a given row, newest first, so a late page costs no more than the first."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic

import sqlalchemy as sa

from storage.rows import Rows
from storage.schema import TABLES, Json, Row
from storage.tables.approvals import Approval
from storage.tables.chat import InboxItem
from storage.tables.missions import Mission
from storage.tables.record import Receipt
from storage.tables.schedules import Schedule
from storage.transaction import Transaction

_missions, _approvals, _inbox = TABLES[Mission], TABLES[Approval], TABLES[InboxItem]
_receipts = TABLES[Receipt]
_Test = sa.ColumnElement[bool]


@dataclass(frozen=True)
class Wanted(Generic[Row]):
    last: Row | None
    limit: int
    where: Mapping[str, object]
    """A tuple allows each of its values, and None any value."""


@dataclass(frozen=True, kw_only=True)
class Sight:
    """What someone sees who does not see everything."""

    person: str
    shared: bool
    """Also whatever did not come from a direct chat."""
    decides: Callable[[Json, bool], bool]
    """Given an approval's policy, and whether it was escalated."""


def missions(
    tx: Transaction, wanted: Wanted[Mission], sight: Sight | None, *, with_receipt: bool = False
) -> list[Mission]:
    signed = [sa.exists().where(_receipts.c.mission_id == _missions.c.id)] if with_receipt else []
    return _page(tx, Mission, wanted, [*signed, *_mission_seen(tx, sight)])


def approvals(tx: Transaction, wanted: Wanted[Approval], sight: Sight | None) -> list[Approval]:
    its_mission = _missions.c.id == _approvals.c.mission_id
    seen = [sa.exists().where(its_mission, test) for test in _mission_seen(tx, sight)]
    return _page(tx, Approval, wanted, seen)


def inbox(tx: Transaction, wanted: Wanted[InboxItem], sight: Sight | None) -> list[InboxItem]:
    if sight is None:
        return _page(tx, InboxItem, wanted, [], "received_at")
    own = _inbox.c.person == sight.person
    seen = own | ~_inbox.c.direct if sight.shared else own
    return _page(tx, InboxItem, wanted, [seen], "received_at")


def schedules(tx: Transaction, wanted: Wanted[Schedule]) -> list[Schedule]:
    return _page(tx, Schedule, wanted, [])


def _mission_seen(tx: Transaction, sight: Sight | None) -> list[_Test]:
    if sight is None:
        return []
    ways = [_missions.c.requester == sight.person]
    if sight.shared:
        ways.append(~_missions.c.private)
    # There are few different policies, so core judges each, and its rule needs no twin in SQL.
    asked = _approvals.alias()
    policy = sa.cast(asked.c.policy, sa.Text)
    kinds = tx.connection.execute(sa.select(policy, asked.c.escalated).distinct())
    if theirs := [(text, up) for text, up in kinds if sight.decides(json.loads(text), up)]:
        decided = sa.tuple_(policy, asked.c.escalated).in_(theirs)
        ways.append(sa.exists().where(asked.c.mission_id == _missions.c.id, decided))
    return [sa.or_(*ways)]


def _page(
    tx: Transaction,
    kind: type[Row],
    wanted: Wanted[Row],
    tests: list[_Test],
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
    return Rows(tx.connection, kind, tx.touched).read(tx.connection.execute(query))
