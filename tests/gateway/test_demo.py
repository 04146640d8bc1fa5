import pytest

from core.approvals.deciding import cast_vote
from core.base.errors import Refusal
from core.evals.replay import replay_mission
from core.knowledge.memory.items import list_items
from core.learning.memories import propose_memory
from core.receipts.chain_audit import audit_receipts
from core.receipts.issuing import predicate_of
from core.receipts.trust_ledger import last_days, overview
from core.records.content import current_revision
from core.schedules.manage import edit_schedule, run_now
from core.schedules.request_parser import ScheduleRequest
from gateway.demo import LABEL, Removal, load_demo, remove_demo
from storage.statuses import Choice
from tests.fakes.history import actor, approved, status_of


async def figures(harness):
    scope = await harness.ctx.read(last_days)
    return (await harness.ctx.read(overview, actor(harness), scope)).total


async def test_the_demo_really_runs_whatever_the_teams_rules_and_reaches_nobody(harness, model):
    harness.setup.config["approvals"] = {"default": {"quorum": 2, "self_approval": False}}
    harness.setup.config["after_approval"] = {
        "copy": {"kinds": "EMAIL_DRAFT", "post_to": "slack:C9"}
    }
    await harness.start()

    demo = await load_demo(harness.ctx, actor(harness))
    await harness.settle()

    assert model.calls == []
    made_up = {f"local:{row.id}" for row in harness.rows("people") if "(demo)" in row.name}
    assert {post.address for post in harness.shown()} - made_up == {"local:demo"}
    assert [status_of(harness, mission) for mission in demo.missions] == ["COMPLETED"] * 3
    assert all(mission.demo for mission in harness.rows("missions"))
    for receipt in harness.rows("receipts", status="COMPLETED"):
        assert predicate_of(receipt)["demo"] and LABEL in predicate_of(receipt)["risk"]["reasons"]
    assert "DEMO-4471" in harness.last("Briefing for").text
    assert [schedule.status for schedule in harness.rows("schedules")] == ["PAUSED"]
    assert len(harness.rows("memories", status="ACTIVE")) == 2
    assert (await figures(harness)).edited == 1
    for mission in demo.missions:
        assert (await replay_mission(harness.ctx, actor(harness), mission)).same
    with pytest.raises(Refusal, match="loaded already"):
        await load_demo(harness.ctx, actor(harness))
    with pytest.raises(Refusal, match="Only an admin"):
        await remove_demo(harness.ctx, actor(harness, "cho"))


@pytest.mark.both_databases
async def test_removing_the_demo_leaves_real_work_and_the_chain_whole(harness, model):
    await harness.start()
    ctx, ana = harness.ctx, actor(harness)
    real = [await approved(harness)]
    demo = await load_demo(ctx, ana)
    real.append(await approved(harness))
    assert "Demo" not in model.calls[-1].text
    model.always("plan", {"queries": []})
    model.always("report", {"summary": "One deadline.", "items": []})
    real.append((await ctx.write(run_now, ana, demo.schedule)).id)
    await harness.settle()
    await remove_demo(ctx, ana)
    await load_demo(ctx, ana)
    newest = (await ctx.read(audit_receipts, ana)).newest

    assert await remove_demo(ctx, ana) == Removal(5)
    real.append(await approved(harness))

    assert {mission.id for mission in harness.rows("missions")} == set(real)
    assert (await figures(harness)).missions == 4
    assert {schedule.status for schedule in harness.rows("schedules")} == {"DELETED"}
    assert harness.rows("memories", status="ACTIVE") == harness.rows("deadlines") == []
    assert not any(b"robin@example.com" in blob.data for blob in harness.rows("blobs"))
    assert (await ctx.read(audit_receipts, ana, [newest])).problems == []
    assert str(await remove_demo(ctx, ana)) == "The demo is not loaded."
    await harness.wait("30d")


@pytest.mark.both_databases
async def test_what_somebody_changed_is_theirs_and_outlasts_the_demo(harness):
    await harness.start()
    ctx, ana = harness.ctx, actor(harness)
    demo = await load_demo(ctx, ana)
    ours = ScheduleRequest(when="", task="Our own briefing", crew="briefing")
    await ctx.write(edit_schedule, ana, demo.schedule, ours)

    def approve(ctx, tx, approval):
        cast_vote(ctx, tx, ana, current_revision(tx, approval).id, Choice.APPROVE)

    first, second = (row.id for row in harness.rows("memories"))
    await ctx.write(approve, await ctx.write(propose_memory, ana, "Sign as Al.", replaces=[first]))
    waiting = await ctx.write(propose_memory, ana, "Refund in cash.", replaces=[second])
    await harness.settle()

    said = str(await remove_demo(ctx, ana))

    assert said.endswith(f"memory {first}, memory {second} and schedule {demo.schedule}.")
    assert [(s.text, s.status) for s in harness.rows("schedules")] == [(ours.task, "PAUSED")]
    await load_demo(ctx, ana)
    assert not (await remove_demo(ctx, ana)).kept
    await ctx.write(approve, waiting)
    await harness.settle()
    kept = await ctx.db.read(lambda tx: list_items(tx, ana))
    assert {item.text for item in kept} == {"Sign as Al.", "Refund in cash."}
    assert (await ctx.read(audit_receipts, ana)).problems == []
