"""An edit of a tool's arguments gets one answer: a new revision, or the reason why not."""

import json

import pytest

from core.approvals.deciding import cast_vote, edit_revision
from core.engine.orchestrator import apply_edit
from core.people.identity import Actor, person_by_handle
from storage.runner import Superseded
from storage.statuses import Choice
from tests.fakes.team import at_terminal, draft, newest

SUMS = """
name: sums
description: Computes.
steps: [{name: sum, tool: python_rpc, with: {code: "1 + 1"}}]
deliverable: {kind: REPORT, body: "It is {{ sum.result }}", approval: REPORT_EXPORT, edit_step: sum}
"""


@pytest.fixture
async def card(harness):
    harness.setup.add_crew(SUMS)
    await harness.start()
    return await draft(harness, crew="sums")


def outcome(harness):
    return len(harness.rows("revisions")), len(harness.shown("edit was not applied"))


async def edit_at_once(harness, *codes, then_approve=False):
    revision = harness.rows("revisions", "number")[-1].id

    def act(ctx, tx, actor):
        for code in codes:
            edit_revision(ctx, tx, actor, revision, {"body": json.dumps({"code": code})})
        if then_approve:
            cast_vote(ctx, tx, actor, revision, Choice.APPROVE)

    await at_terminal(harness, "ana", act)


@pytest.mark.parametrize(("code", "expected"), [("1 / 0", (1, 1)), ("20 + 22", (2, 0))])
async def test_an_edit_is_answered_in_the_commit_that_ends_its_job(harness, card, code, expected):
    """So no crash can have it answered twice. Here no runner is left to end the job."""

    def claim_edit(ctx, tx, actor):
        edit_revision(ctx, tx, actor, revision, {"body": json.dumps({"code": code})})
        tx.jobs.change({"status": "RUNNING", "attempt": 1}, kind="APPLY_EDIT")

    revision = harness.rows("revisions")[0].id
    ana = Actor(person=await harness.ctx.read(person_by_handle, "ana"), door="terminal")
    await harness.ctx.write(claim_edit, ana)
    (job,) = harness.rows("jobs", kind="APPLY_EDIT")

    with pytest.raises(Superseded):
        await apply_edit(harness.ctx, job)

    assert harness.rows("jobs", id=job.id)[0].status == "DONE"
    assert outcome(harness) == expected


async def test_a_second_quick_edit_is_refused_aloud(harness, card):
    await edit_at_once(harness, "20 + 22", "3 + 4")

    assert outcome(harness) == (2, 1)
    assert "It is 42" in newest(harness, card).text
    assert harness.last("Another edit of theirs came first")


async def test_the_same_edit_sent_twice_is_one_edit(harness, card):
    await edit_at_once(harness, "20 + 22", "20 + 22")

    assert outcome(harness) == (2, 0)


async def test_an_edit_of_ones_own_revision_that_a_vote_overtakes_is_refused_aloud(harness, card):
    await edit_at_once(harness, "20 + 22")
    await edit_at_once(harness, "3 + 4", then_approve=True)

    assert outcome(harness) == (2, 1)
