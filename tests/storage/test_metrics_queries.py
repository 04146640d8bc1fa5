"""A scrape costs the same however long the history is."""

import math

import pytest

from storage.queries import metrics
from storage.schema import metadata
from tests.fakes.sql import plans, traced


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
    with db.snapshot() as tx:
        with traced(tx) as statements:
            figure(tx)
        steps = plans(tx, statements)

    assert steps
    assert not {step.split()[1] for step in steps if step.startswith("SCAN")} & {*metadata.tables}
