import pytest

from core.errors import Refusal
from core.receipts.issuing import predicate_of
from core.replay.replaying import replay_mission
from core.schedules.managing import run_now
from core.trust.auditing import audit_receipts
from core.trust.ledger import last_days, overview
from gateway.demo import LABEL, load_demo, remove_demo
from tests.fakes.history import actor, approved, status_of


async def figures(office):
    scope = await office.desk.read(last_days)
    return (await office.desk.read(overview, actor(office), scope)).total


async def test_the_demo_really_runs_whatever_the_teams_rules_and_reaches_nobody(office, model):
    office.setup.config["approvals"] = {"default": {"quorum": 2, "self_approval": False}}
    office.setup.config["after_approval"] = {
        "copy": {"kinds": "EMAIL_DRAFT", "post_to": "slack:C9"}
    }
    await office.start()

    demo = await load_demo(office.desk, actor(office))
    await office.settle()

    assert model.calls == []
    made_up = {f"local:{row.id}" for row in office.rows("people") if "(demo)" in row.name}
    assert {post.address for post in office.shown()} - made_up == {"local:demo"}
    assert [status_of(office, mission) for mission in demo.missions] == ["COMPLETED"] * 3
    assert all(mission.demo for mission in office.rows("missions"))
    for receipt in office.rows("receipts", status="COMPLETED"):
        assert predicate_of(receipt)["demo"] and LABEL in predicate_of(receipt)["risk"]["reasons"]
    assert "DEMO-4471" in office.last("Briefing for").text
    assert [schedule.status for schedule in office.rows("schedules")] == ["PAUSED"]
    assert len(office.rows("memories", status="ACTIVE")) == 2
    assert (await figures(office)).edited == 1
    for mission in demo.missions:
        assert (await replay_mission(office.desk, actor(office), mission)).same
    with pytest.raises(Refusal, match="loaded already"):
        await load_demo(office.desk, actor(office))
    with pytest.raises(Refusal, match="Only an admin"):
        await remove_demo(office.desk, actor(office, "cho"))


@pytest.mark.both_databases
async def test_removing_the_demo_leaves_real_work_and_the_chain_whole(office, model):
    await office.start()
    desk, ana = office.desk, actor(office)
    real = [await approved(office)]
    demo = await load_demo(desk, ana)
    real.append(await approved(office))
    assert "Demo" not in model.calls[-1].text
    model.always("plan", {"queries": []})
    model.always("report", {"summary": "One deadline.", "items": []})
    real.append((await desk.write(run_now, ana, demo.schedule)).id)
    await office.settle()
    await remove_demo(desk, ana)
    await load_demo(desk, ana)
    newest = (await desk.read(audit_receipts, ana)).newest

    assert await remove_demo(desk, ana) == 5
    real.append(await approved(office))

    assert {mission.id for mission in office.rows("missions")} == set(real)
    assert (await figures(office)).missions == 4
    assert {schedule.status for schedule in office.rows("schedules")} == {"DELETED"}
    assert office.rows("memories", status="ACTIVE") == office.rows("deadlines") == []
    assert not any(b"robin@example.com" in blob.data for blob in office.rows("blobs"))
    assert (await desk.read(audit_receipts, ana, [newest])).problems == []
    assert await remove_demo(desk, ana) == 0
    await office.wait("30d")
