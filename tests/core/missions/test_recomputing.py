"""An edit of a tool's arguments gets one answer: a new revision, or the reason why not."""

import json

import pytest

from core.approvals.editing import edit_revision
from core.approvals.voting import cast_vote
from storage.statuses import Choice
from tests.fakes.team import at_terminal, draft, edit, newest

SUMS = """
name: sums
description: Computes.
steps: [{name: sum, tool: python_rpc, with: {code: "1 + 1"}}]
deliverable: {kind: REPORT, body: "It is {{ sum.result }}", approval: REPORT_EXPORT, edit_step: sum}
"""


@pytest.fixture
async def card(office):
    office.setup.add_crew(SUMS)
    await office.start()
    return await draft(office, crew="sums")


def outcome(office):
    return len(office.rows("revisions")), len(office.shown("edit was not applied"))


async def edit_at_once(office, *codes, then_approve=False):
    revision = office.rows("revisions", "number")[-1].id

    def act(desk, tx, actor):
        for code in codes:
            edit_revision(desk, tx, actor, revision, {"body": json.dumps({"code": code})})
        if then_approve:
            cast_vote(desk, tx, actor, revision, Choice.APPROVE)

    await at_terminal(office, "ana", act)


@pytest.mark.parametrize(("code", "expected"), [("1 / 0", (1, 1)), ("20 + 22", (2, 0))])
async def test_an_edit_whose_job_runs_again_is_answered_once(office, card, code, expected):
    await edit(office, "ana", card, body=json.dumps({"code": code}))

    as_after_a_crash = {"status": "QUEUED", "holder": None}
    await office.desk.db.write(lambda tx: tx.jobs.change(as_after_a_crash, kind="APPLY_EDIT"))
    await office.settle()

    assert [job.attempt for job in office.rows("jobs", kind="APPLY_EDIT")] == [2]
    assert outcome(office) == expected


async def test_a_second_quick_edit_is_refused_aloud(office, card):
    await edit_at_once(office, "20 + 22", "3 + 4")

    assert outcome(office) == (2, 1)
    assert "It is 42" in newest(office, card).text
    assert office.last("Another edit of theirs came first")


async def test_the_same_edit_sent_twice_is_one_edit(office, card):
    await edit_at_once(office, "20 + 22", "20 + 22")

    assert outcome(office) == (2, 0)


async def test_an_edit_of_ones_own_revision_that_a_vote_overtakes_is_refused_aloud(office, card):
    await edit_at_once(office, "20 + 22")
    await edit_at_once(office, "3 + 4", then_approve=True)

    assert outcome(office) == (2, 1)
