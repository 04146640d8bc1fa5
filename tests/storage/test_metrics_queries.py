"""A scrape costs the same however long the history is."""

import math

import pytest
import sqlalchemy as sa

from storage.queries import metrics
from storage.schema import metadata


@pytest.mark.on_sqlite
@pytest.mark.parametrize(
    "figure",
    [
        metrics.due_backlog,
        metrics.approval_backlog,
        lambda tx: metrics.outbox_backlog(tx, "slack"),
        lambda tx: metrics.last_call_before(tx, tx.now),
        lambda tx: metrics.ended_calls(tx, 100_000, [], (1, math.inf)),
        lambda tx: metrics.ended_calls(tx, 100_000, [99_990, 99_995], (1, math.inf)),
    ],
)
def test_no_figure_reads_a_whole_table(db, figure):
    statements = []
    with db.snapshot() as tx:

        @sa.event.listens_for(tx.connection, "before_cursor_execute")
        def note(connection, cursor, sql, values, *rest):
            statements.append((sql, values))

        figure(tx)
        steps = [
            step[-1]
            for sql, values in list(statements)
            for step in tx.connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", values)
        ]

    assert steps
    assert not {step.split()[1] for step in steps if step.startswith("SCAN")} & {*metadata.tables}
