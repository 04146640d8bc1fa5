"""Finds where content is kept, in every table that has a `mission_id` or a `log`."""

import re
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from itertools import islice

import sqlalchemy as sa

from storage.database import Database
from storage.errors import StorageUnavailable
from storage.schema import TABLES, metadata
from storage.statuses import LIVE, JobStatus, OutboxStatus
from storage.tables.approvals import Approval, Revision, Vote
from storage.tables.chat import InboxItem, OutboxItem
from storage.tables.jobs import Job, Schedule
from storage.tables.missions import Deadline, Mission, ModelCall, StepResult, ToolCall
from storage.tables.record import Blob, Event
from storage.transaction import Transaction

_HASH = re.compile(r"\b[0-9a-f]{64}\b")
_MOST_PARAMETERS = 500
_missions, _inbox, _events = TABLES[Mission], TABLES[InboxItem], TABLES[Event]
_outbox, _jobs, _approvals = TABLES[OutboxItem], TABLES[Job], TABLES[Approval]
_blobs = TABLES[Blob]
_UNSIGNED = (
    *((Mission, "brief"), (InboxItem, "content"), (Schedule, "quotes"), (Vote, "note")),
    *((StepResult, "output"), (ToolCall, "arguments"), (ToolCall, "result")),
    *((ModelCall, "turn"), (Deadline, "title")),
)


def chunks(values: Collection[str]) -> Iterator[tuple[str, ...]]:
    remaining = iter(values)
    while chunk := tuple(islice(remaining, _MOST_PARAMETERS)):
        yield chunk


def _belonging_to(logs: Collection[str]) -> Iterator[tuple[sa.Table, sa.ColumnElement[bool]]]:
    """Each table with rows of these missions or inbox items, in an order fit for deleting."""
    approvals = sa.select(_approvals.c.id).where(_approvals.c.mission_id.in_(logs))
    for table in (TABLES[Vote], TABLES[Revision]):
        yield table, table.c.approval_id.in_(approvals)
    for table in metadata.tables.values():
        for name in ("mission_id", "log", "subject" if table is _jobs else ""):
            if name in table.c:
                yield table, table.c[name].in_(logs)
    for table in (_missions, _inbox):
        yield table, table.c.id.in_(logs)


def hashes_in_rows(tx: Transaction, logs: Collection[str]) -> set[str]:
    """Every blob that a row of these missions or inbox items may point to."""
    tables = _belonging_to(logs) if logs else ()
    return {found for table, theirs in tables for found in _hashes_in(tx, table, theirs)}


def _hashes_in(tx: Transaction, table: sa.Table, which: sa.ColumnElement[bool]) -> Iterator[str]:
    # An event's line repeats its blob, and a search entry's words are not ours.
    texts = [c for c in table.c if type(c.type) in (sa.Text, sa.JSON)]
    if columns := [c for c in texts if c.name not in ("line", "terms")]:
        for row in tx.connection.execute(sa.select(*columns).where(which)):
            yield from _HASH.findall(str(row[:]))


def stray_blobs(tx: Transaction) -> set[str]:
    """Those that nothing points to, so that nobody can tell whose words they hold."""
    unlogged = sa.select(_blobs.c.id).where(~sa.exists().where(_events.c.blob == _blobs.c.id))
    stray = set(tx.connection.execute(unlogged).scalars())
    for table in {*metadata.tables.values()} - {_blobs, _events}:
        stray.difference_update(_hashes_in(tx, table, sa.true()))
    # A card names its files inside its own blob, and so may other content.
    for holders in (sa.select(_outbox.c.card), sa.select(_blobs.c.id)):
        for holder in tx.connection.execute(holders).scalars().all() if stray else ():
            if holder and holder not in stray and (blob := tx.blobs.get(holder)):
                stray.difference_update(_HASH.findall(blob.data.decode("latin-1")))
    return stray


def point_elsewhere(tx: Transaction, replacements: Mapping[str, str]) -> None:
    """Each unsigned row that points to one of these blobs gets a new one with the given text."""
    for row_type, name in _UNSIGNED:
        table = TABLES[row_type]
        for chunk in chunks(replacements):
            query = sa.select(table.c.id, table.c[name]).where(table.c[name].in_(chunk))
            for id, blob in tx.connection.execute(query).all():
                new = {name: tx.store(replacements[blob])}
                tx.connection.execute(sa.update(table).where(table.c.id == id).values(new))
                tx.touched.add(table.name)


def logs_since(tx: Transaction, since: datetime) -> list[str]:
    """The unerased missions and inbox items in which something has happened since."""
    active = sa.select(_events.c.log).where(_events.c.at >= since)
    queries = (
        sa.select(table.c.id).where(table.c.erased_at.is_(None), table.c.id.in_(active))
        for table in (_inbox, _missions)
    )
    return [id for query in queries for id in tx.connection.execute(query).scalars()]


def in_unerased_logs(tx: Transaction, blobs: Collection[str]) -> set[str]:
    query = (
        sa.select(_events.c.blob)
        .outerjoin(_missions, _missions.c.id == _events.c.log)
        .outerjoin(_inbox, _inbox.c.id == _events.c.log)
        .where(_missions.c.erased_at.is_(None), _inbox.c.erased_at.is_(None))
    )
    return {
        blob
        for chunk in chunks(blobs)
        for blob in tx.connection.execute(query.where(_events.c.blob.in_(chunk))).scalars()
    }


def delete_rows_of(tx: Transaction, logs: Collection[str]) -> None:
    for table, theirs in _belonging_to(logs):
        if tx.connection.execute(sa.delete(table).where(theirs)).rowcount:
            tx.touched.add(table.name)


def unerased(
    tx: Transaction,
    row_type: type[Mission | InboxItem],
    person: str | None,
    before: datetime | None,
) -> list[str]:
    """Ids, oldest first. A mission's age counts from its end."""
    table = TABLES[row_type]
    owner, time = ("requester", "ended_at") if row_type is Mission else ("person", "received_at")
    query = sa.select(table.c.id).where(
        table.c.erased_at.is_(None),
        *([table.c[owner] == person] if person else []),
        *([table.c[time] < before] if before else []),
    )
    return list(tx.connection.execute(query.order_by(table.c[time])).scalars())


def finished_posts(
    tx: Transaction, before: datetime, after_id: int, limit: int
) -> list[OutboxItem]:
    """Those that are out of the queue, and whose mission will not come back to them."""
    deadlines = TABLES[Deadline]
    live = sa.exists().where(_missions.c.id == _outbox.c.mission_id, _missions.c.status.in_(LIVE))
    due = sa.exists().where(
        deadlines.c.mission_id == _outbox.c.mission_id, deadlines.c.status != "done"
    )
    query = sa.select(_outbox).where(
        _outbox.c.id > after_id,
        _not_the_newest(_outbox),
        _outbox.c.status != OutboxStatus.PENDING,
        _outbox.c.created_at < before,
        ~live,
        ~due,
    )
    return tx.outbox.read(query.order_by(_outbox.c.id).limit(limit))


def finished_jobs(tx: Transaction, before: datetime, limit: int) -> list[Job]:
    ended = (JobStatus.DONE, JobStatus.FAILED, JobStatus.CANCELLED)
    query = sa.select(_jobs).where(
        _jobs.c.status.in_(ended), _jobs.c.ended_at < before, _not_the_newest(_jobs)
    )
    return tx.jobs.read(query.limit(limit))


def _not_the_newest(table: sa.Table) -> sa.ColumnElement[bool]:
    # SQLite would give the highest id out again, and other rows still name it.
    return table.c.id < sa.select(sa.func.max(table.alias().c.id)).scalar_subquery()


def scrub(db: Database) -> None:
    """Clears SQLite's files of what was deleted. Blocks, and builds the whole file anew."""
    if db.write_engine.dialect.name != "sqlite":
        return
    import sqlite3

    connection = db.write_engine.raw_connection()
    try:
        cursor = connection.cursor()
        cursor.execute("SELECT name FROM sqlite_master WHERE sql LIKE '%USING fts5%'")
        # A full-text index only notes a deletion, and keeps the words until it is merged.
        for (index,) in cursor.fetchall():
            cursor.execute(f'INSERT INTO "{index}"("{index}") VALUES (\'optimize\')')
        # Overwriting a row misses the copies that moving it between pages left behind.
        cursor.execute("VACUUM")
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        if cursor.fetchall()[0][0]:
            raise StorageUnavailable("another program is reading the database")
    except sqlite3.OperationalError as error:
        raise StorageUnavailable(str(error)) from error
    finally:
        connection.close()
