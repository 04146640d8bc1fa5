"""What the rules take for granted holds on both databases."""

import asyncio
import logging

import pytest
import sqlalchemy as sa

from storage.rows import AtLeast
from storage.schema import TABLES
from storage.statuses import JobKind
from storage.tables.missions import Spend
from storage.tables.people import Account
from storage.tables.record import Fact

pytestmark = pytest.mark.both_databases


async def test_reading_and_then_writing_needs_no_lock_even_between_processes(connect):
    def count_one(tx):
        row = tx.spend.get("tokens") or tx.spend.add(Spend(id="tokens"))
        tx.spend.update(row.id, unpriced_tokens=row.unpriced_tokens + 1)

    processes = [connect() for _ in range(3)]
    await asyncio.gather(*(db.write(count_one) for db in processes for _ in range(20)))

    assert (await processes[0].read(lambda tx: tx.spend.need("tokens"))).unpriced_tokens == 60


def test_a_read_sees_one_moment_and_does_not_wait_for_a_writer(db, connect):
    with db.snapshot() as reading:
        with connect().transaction() as writing:
            writing.facts.add(Fact(id="a", value=""))
            assert reading.facts.count() == 0

        assert reading.facts.count() == 0


async def test_another_processs_commit_wakes_a_watcher(db, connect):
    with db.watching("facts") as changed:
        noticing = asyncio.create_task(db.notice_other_processes())
        await changed.wait()
        changed.clear()

        await connect().write(lambda tx: tx.facts.add(Fact(id="a", value="")))

        await changed.wait()
        assert await db.read(lambda tx: tx.facts.get("a"))
    noticing.cancel()
    await asyncio.wait([noticing])


def test_a_nul_character_is_no_obstacle(db):
    with db.transaction() as tx:
        tx.accounts.add(Account(id="slack:U1", name="An\0a"))
        tx.enqueue(JobKind.RUN_MISSION, "a", details={"note": "\0"})
        blob = tx.store("\0")

        assert tx.accounts.first(name="An\0a").id == "slack:U1"
        assert tx.jobs.first().details == {"note": "\0"}
        assert tx.load(blob) == b"\0"


def test_text_sorts_by_its_bytes_and_null_comes_first(db):
    with db.transaction() as tx:
        for name, chat in (("a:b", "D2"), ("B", None), ("a;", "D1"), ("ab", None)):
            tx.accounts.add(Account(id=name, name=name, direct_chat=chat))

        def ids(order, **where):
            return [row.id for row in tx.accounts.all(order, **where)]

        assert ids("id") == ["B", "a:b", "a;", "ab"]
        assert ids("name", name=AtLeast("a;")) == ["a;", "ab"]
        assert ids("direct_chat id") == ["B", "ab", "a;", "a:b"]
        assert ids("-direct_chat id") == ["a:b", "a;", "B", "ab"]


def test_a_sum_of_integers_is_an_integer(db):
    with db.transaction() as tx:
        tx.spend.add(Spend(id="a", unpriced_tokens=2**40))
        total = tx.connection.scalar(sa.select(sa.func.sum(TABLES[Spend].c.unpriced_tokens)))

    assert (type(total), total) == (int, 2**40)


def test_only_what_was_committed_reaches_the_log(db, caplog):
    caplog.set_level(logging.INFO, "storage")
    with pytest.raises(KeyError), db.transaction() as tx:
        tx.log("7k3f", "Rolled back.")
        raise KeyError
    with db.transaction() as tx:
        with pytest.raises(KeyError), tx.savepoint():
            tx.log("7k3f", "Undone.")
            raise KeyError
        tx.log("7k3f", "Finished.")

    assert [(line.subject, line.message) for line in caplog.records] == [("7k3f", "Finished.")]
