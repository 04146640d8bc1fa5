"""Statements that run on the driver's cursor mean what they would mean to SQLAlchemy."""

from datetime import UTC, datetime, timedelta, timezone

import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from storage.rows import Below, Not
from storage.schema import TABLES
from storage.statuses import JobKind, JobStatus
from storage.tables.jobs import Job

pytestmark = pytest.mark.both_databases

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=20)
TIMES = st.datetimes(
    datetime(1970, 1, 2),  # noqa: DTZ001
    datetime(2200, 1, 1),  # noqa: DTZ001
    timezones=st.sampled_from([UTC, timezone(timedelta(hours=5, minutes=45))]),
)
JOBS = st.builds(
    Job,
    kind=st.sampled_from(JobKind),
    subject=TEXT,
    details=st.none() | st.dictionaries(TEXT, st.none() | st.booleans() | TEXT, max_size=3),
    person=st.none() | TEXT,
    rank=st.integers(-(2**63), 2**63 - 1),
    status=st.sampled_from(JobStatus),
    run_at=TIMES,
    created_at=TIMES,
    ended_at=st.none() | TIMES,
)


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck), max_examples=50)
@given(job=JOBS)
def test_a_row_comes_back_as_it_went_in_by_either_way(db, job):
    table = TABLES[Job]
    with db.transaction() as tx:
        added = tx.jobs.add(job)
        ours = tx.jobs.first(id=added.id, subject=job.subject, run_at=job.run_at)
        [theirs] = tx.jobs.read(sa.select(table).filter_by(id=added.id))

    assert vars(ours) == vars(theirs) == vars(job) | {"id": added.id}
    assert (type(ours.kind), ours.run_at.tzinfo) == (JobKind, UTC)


def test_lists_of_any_length_stand_beside_other_conditions(db):
    with db.transaction() as tx:
        for hours, subject in enumerate("abcd"):
            tx.enqueue(JobKind.RUN_MISSION, subject, at=tx.now + timedelta(hours=hours))
        times = tuple(job.run_at for job in tx.jobs.all())

        def found(**where):
            return "".join(job.subject for job in tx.jobs.all(**where))

        assert [found(subject=tuple("abcd"[:n])) for n in range(4)] == ["", "a", "ab", "abc"]
        assert found(run_at=times[1:], subject=("a", "b", "c"), id=Not(2)) == "c"
        assert found(subject=(*map(str, range(2000)), "d"), run_at=Below(times[3])) == ""
        assert tx.jobs.count(subject=()) == tx.jobs.change({"rank": 2}, subject=()) == 0
        assert tx.jobs.change({"subject": "z"}, subject=("a", "d")) == 2


def test_a_misspelled_column_is_refused_and_not_left_out(db):
    with pytest.raises(KeyError, match="jobs has no column state"), db.transaction() as tx:
        tx.jobs.update(1, rank=0, state=JobStatus.DONE)
