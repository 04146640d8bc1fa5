"""Paged lists for the control room, each limited to what one person may see."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from storage.queries.search import matching
from storage.queries.sight import (
    Condition,
    Sight,
    Viewer,
    decides,
    inbox_in_sight,
    missions_in_sight,
)
from storage.schema import TABLES
from storage.statuses import ApprovalStatus, CallStatus, MissionStatus
from storage.tables.approvals import Approval
from storage.tables.chat import InboxItem
from storage.tables.jobs import Job
from storage.tables.missions import Deliverable, Mission, ModelCall, ToolCall
from storage.tables.record import Event, Receipt
from storage.transaction import Transaction

MOST_MATCHES = 1000
_LATEST_EVENTS = 5000
_LATEST_CALLS = 1000
_missions, _approvals, _inbox = TABLES[Mission], TABLES[Approval], TABLES[InboxItem]
_events, _receipts, _jobs = TABLES[Event], TABLES[Receipt], TABLES[Job]


@dataclass(frozen=True)
class Window:
    limit: int
    offset: int = 0


@dataclass(frozen=True)
class Search:
    terms: Sequence[str]
    id: str
    """What was typed, in case that is a mission's id."""


def in_sight(tx: Transaction, viewer: Viewer) -> Condition:
    return missions_in_sight(tx, viewer).test


def _found(tx: Transaction, viewer: Viewer, search: Search | None) -> Sight:
    visible = missions_in_sight(tx, viewer)
    if search is None:
        return visible
    any_visible = visible.few is None or visible.few
    hits = (
        matching(tx, search.terms, visible.test, MOST_MATCHES)
        if search.terms and any_visible
        else []
    )
    named = tx.connection.scalars(
        sa.select(_missions.c.id).where(_missions.c.id == search.id, visible.test)
    )
    ids = [*named, *(mission.id for mission in hits)]
    return Sight(_missions.c.id.in_(ids), ids)


def _equal(table: sa.Table, where: dict[str, object]) -> list[Condition]:
    """A filter that is empty lets everything through."""
    return [
        table.c[name].in_(value) if isinstance(value, tuple) else table.c[name] == value
        for name, value in where.items()
        if value
    ]


def _newest_first(query: sa.Select[Any], time: sa.ColumnElement[Any]) -> sa.Select[Any]:
    """Rows of the same instant need an order too, or one page would repeat another's."""
    return query.order_by(time.desc(), query.selected_columns.id)


def _page(tx: Transaction, query: sa.Select[Any], window: Window) -> sa.Result[Any]:
    return tx.connection.execute(query.limit(window.limit).offset(window.offset))


def of_missions(table: sa.Table, which: Sight) -> Condition:
    if which.few is not None:
        return table.c.mission_id.in_(which.few)
    return sa.exists().where(_missions.c.id == table.c.mission_id, which.test)


def _of_missions(
    tx: Transaction, table: sa.Table, viewer: Viewer, search: Search | None = None
) -> sa.Select[Any]:
    which = _found(tx, viewer, search)
    return sa.select(table).where(of_missions(table, which))


def missions_page(
    tx: Transaction, viewer: Viewer, window: Window, search: Search | None = None, **where: object
) -> list[Mission]:
    query = sa.select(_missions).where(_found(tx, viewer, search).test, *_equal(_missions, where))
    return tx.missions.read(_page(tx, _newest_first(query, _missions.c.created_at), window))


def failures_since(tx: Transaction, viewer: Viewer, since: datetime, limit: int) -> list[Mission]:
    """Those that nobody has retried."""
    later = _missions.alias()
    query = sa.select(_missions).where(
        _missions.c.status == MissionStatus.FAILED,
        _missions.c.created_at >= since,
        in_sight(tx, viewer),
        ~sa.exists().where(later.c.parent == _missions.c.id, later.c.relation == "retry"),
    )
    return tx.missions.read(_page(tx, query.order_by(_missions.c.created_at.desc()), Window(limit)))


def approvals_page(
    tx: Transaction, viewer: Viewer, window: Window, search: Search | None = None, **where: object
) -> list[Approval]:
    query = _of_missions(tx, _approvals, viewer, search).where(*_equal(_approvals, where))
    return tx.approvals.read(_page(tx, _newest_first(query, _approvals.c.created_at), window))


def approvals_to_decide(tx: Transaction, viewer: Viewer, limit: int) -> list[Approval]:
    """The one that has waited longest comes first."""
    query = sa.select(_approvals).where(
        _approvals.c.status == ApprovalStatus.PENDING, decides(tx, viewer)
    )
    return tx.approvals.read(_page(tx, query.order_by(_approvals.c.created_at), Window(limit)))


def inbox_page(
    tx: Transaction, viewer: Viewer, window: Window, search: Search | None = None, **where: object
) -> list[InboxItem]:
    query = sa.select(_inbox).where(*_equal(_inbox, where), inbox_in_sight(tx, viewer).test)
    if search:
        led_to = sa.select(_missions.c.inbox_id).where(_found(tx, viewer, search).test)
        query = query.where(_inbox.c.id.in_(led_to))
    return tx.inbox.read(_page(tx, _newest_first(query, _inbox.c.received_at), window))


def receipts_page(
    tx: Transaction, viewer: Viewer, window: Window, search: Search | None = None, **where: object
) -> list[Receipt]:
    """Each mission's latest."""
    newer = _receipts.alias()
    query = _of_missions(tx, _receipts, viewer, search).where(
        ~sa.exists().where(
            newer.c.mission_id == _receipts.c.mission_id, newer.c.id > _receipts.c.id
        ),
        *_equal(_receipts, where),
    )
    return tx.receipts.read(_page(tx, query.order_by(_receipts.c.id.desc()), window))


def jobs_page(tx: Transaction, window: Window, **where: object) -> list[Job]:
    query = sa.select(_jobs).where(*_equal(_jobs, where)).order_by(_jobs.c.id.desc())
    return tx.jobs.read(_page(tx, query, window))


def latest_deliverables(tx: Transaction, viewer: Viewer, limit: int) -> list[Deliverable]:
    table = TABLES[Deliverable]
    query = _of_missions(tx, table, viewer).order_by(table.c.id.desc())
    return tx.deliverables.read(_page(tx, query, Window(limit)))


def tool_calls_page(
    tx: Transaction, viewer: Viewer, window: Window, **where: object
) -> list[ToolCall]:
    """Without the copies that a linked mission took over."""
    table = TABLES[ToolCall]
    query = _of_missions(tx, table, viewer).where(table.c.draft > 0, *_equal(table, where))
    return tx.tool_calls.read(_page(tx, query.order_by(table.c.id.desc()), window))


def latest_events(
    tx: Transaction, viewer: Viewer, kinds: Collection[str], other_logs: Collection[str], limit: int
) -> list[Event]:
    """Those kinds from the missions' logs, and anything from the other logs."""
    newest = tx.connection.scalar(sa.select(sa.func.max(_events.c.id))) or 0
    of_mission = sa.exists().where(_missions.c.id == _events.c.log, in_sight(tx, viewer))
    query = sa.select(_events).where(
        _events.c.id > newest - _LATEST_EVENTS,
        (_events.c.kind.in_(kinds) & of_mission) | _events.c.log.in_(other_logs),
    )
    return tx.events.read(_page(tx, query.order_by(_events.c.id.desc()), Window(limit)))


def last_call_of_each_model(tx: Transaction) -> dict[str, ModelCall]:
    """Among the latest calls that have an outcome."""
    calls = tx.model_calls.all("-id", _LATEST_CALLS)
    ended = (CallStatus.FINISHED, CallStatus.FAILED)
    return {call.model: call for call in reversed(calls) if call.status in ended}
