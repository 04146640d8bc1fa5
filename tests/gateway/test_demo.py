import pytest

from core.base.errors import Refusal
from core.evals.replay import replay_mission
from core.receipts.chain_audit import audit_receipts
from core.receipts.issuing import predicate_of
from core.receipts.trust_ledger import last_days, overview
from core.schedules.manage import run_now
from gateway.demo import LABEL, load_demo, remove_demo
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

    assert await remove_demo(ctx, ana) == 5
    real.append(await approved(harness))

    assert {mission.id for mission in harness.rows("missions")} == set(real)
    assert (await figures(harness)).missions == 4
    assert {schedule.status for schedule in harness.rows("schedules")} == {"DELETED"}
    assert harness.rows("memories", status="ACTIVE") == harness.rows("deadlines") == []
    assert not any(b"robin@example.com" in blob.data for blob in harness.rows("blobs"))
    assert (await ctx.read(audit_receipts, ana, [newest])).problems == []
    assert await remove_demo(ctx, ana) == 0
    await harness.wait("30d")
