import json
import shutil
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from core.base.errors import Refusal
from core.people.permissions import may_see
from core.receipts.trust_ledger import (
    LedgerFilter,
    breakdown,
    enter_in_ledger,
    last_days,
    missions_behind,
    overview,
    remove_from_ledger,
)
from core.services.tool_call import start_tool_call
from storage.rows import Not
from tests.fakes.history import LOOKUP, actor, approved, decide, drafted
from tests.fakes.model import Http
from tests.fakes.sql import traced

DRAFT = {"subject": "Your return", "body": "Bring it in."}


async def test_each_figure_counts_what_happened_and_leads_to_its_missions(harness, model):
    harness.setup.config["prices"] = {"fake-model": {"input": 1, "output": 2}}
    harness.setup.add_crew(LOOKUP)
    await harness.start()
    plain = await drafted(harness)
    await harness.wait("10m")
    await decide(harness, plain)
    edited = await drafted(harness, crew="lookup")
    await harness.wait("20m")
    await decide(harness, edited, "Edit", {"body": "Bring it in on Monday."})
    await harness.wait("10m")
    await decide(harness, edited)
    model.script("writer", "not json", DRAFT)
    rejected = await drafted(harness)
    await decide(harness, rejected, "Reject", {"note": "No."})
    revised = await drafted(harness)
    await decide(harness, revised, "Request changes", {"note": "Shorter."})
    await decide(harness, revised)
    model.script("writer", Http(401, {"error": {"message": "No."}}))
    failed = await drafted(harness)
    stopped = await drafted(harness)
    await harness.say("ben", f"stop {stopped}")
    await drafted(harness)

    ctx, ana = harness.ctx, actor(harness)
    scope = await ctx.read(last_days)
    total = (await ctx.read(overview, ana, scope)).total
    assert (total.missions, total.reviewed, total.decisions) == (6, 4, 5)
    assert (total.success_rate, total.first_time_rate, total.edit_rate) == (3 / 5, 1 / 4, 1 / 4)
    assert total.time_to_decision == timedelta(minutes=8)
    ended = [mission for mission in harness.rows("missions") if mission.ended_at]
    assert total.cost == sum(mission.cost for mission in ended) > Decimal(0)
    expected = {
        "completed": [revised, edited, plain],
        "first_time": [plain],
        "edited": [edited],
        "revised": [revised],
        "rejected": [rejected],
        "corrections": [rejected],
        "failed": [failed],
        "failed_calls": [failed],
        "cancelled": [stopped],
    }
    for measure, missions in expected.items():
        assert getattr(total, measure) == len(missions), measure
        assert [m.id for m in await ctx.read(missions_behind, ana, scope, measure)] == missions
    page = await ctx.read(missions_behind, ana, scope, "completed", limit=1, offset=1)
    assert [mission.id for mission in page] == [edited]

    lines = {
        subject: await ctx.read(breakdown, ana, replace(scope, subject=subject))
        for subject in ("crew", "model", "tool")
    }
    assert {s: [(n.name, n.total.missions) for n in named] for s, named in lines.items()} == {
        "crew": [("reply_desk", 5), ("lookup", 1)],
        "model": [("fake-model", 6)],
        "tool": [("knowledge_search", 1)],
    }
    assert lines["model"][0].total.corrections == 1
    behind = await ctx.read(missions_behind, ana, lines["tool"][0].total.scope, "edited")
    assert [mission.id for mission in behind] == [edited]


async def test_a_series_follows_the_teams_days_and_weeks(harness):
    await harness.start()
    await approved(harness)
    await harness.wait("10h")
    past_midnight_in_berlin = await approved(harness)
    await harness.wait("5d")
    await approved(harness)
    ctx, ana = harness.ctx, actor(harness)
    scope = LedgerFilter(since=date(2027, 3, 2), until=date(2027, 3, 8))

    days = (await ctx.read(overview, ana, scope)).series
    assert [day.missions for day in days] == [1, 1, 0, 0, 0, 0, 1]
    assert (days[2].success_rate, days[0].unpriced) == (None, 1)
    assert [m.id for m in await ctx.read(missions_behind, ana, days[1].scope)] == [
        past_midnight_in_berlin
    ]
    weeks = (await ctx.read(overview, ana, scope, "week")).series
    assert [(w.scope.since.day, w.scope.until.day, w.missions) for w in weeks] == [
        (2, 7, 2),
        (8, 8, 1),
    ]
    with pytest.raises(Refusal, match="no figure named speed"):
        await ctx.read(missions_behind, ana, scope, "speed")
    with pytest.raises(Refusal, match="the earlier day first"):
        await ctx.read(overview, ana, replace(scope, since=date(2028, 1, 1)))


async def test_the_ledger_counts_exactly_the_missions_that_its_reader_may_see(harness):
    harness.setup.config["people"]["fay"] = {"slack": "FAY", "roles": ["member", "finance"]}
    harness.setup.config["approvals"] = {"EMAIL_DRAFT": {"role": "finance"}}
    await harness.start()
    for by, crew, to in [
        ("ben", "reply_desk", "slack:C1"),
        ("ben", "reply_desk", "direct"),
        ("cho", "reply_desk", "direct"),
        ("fay", "reply_desk", "direct"),
        ("ana", "briefing", "direct"),
        ("ana", "briefing", "slack:C1"),
    ]:
        await harness.say(by, f"stop {await drafted(harness, by=by, crew=crew, to=to)}", to=to)

    counts = {}
    with harness.ctx.db.snapshot() as tx:
        scope = last_days(harness.ctx, tx)
        for name in ("ana", "ben", "cho", "fay"):
            reader = actor(harness, name)
            visible = {m.id for m in tx.missions.all() if may_see(tx, reader.person, m)}
            assert {m.id for m in missions_behind(harness.ctx, tx, reader, scope)} == visible
            counts[name] = overview(harness.ctx, tx, reader, scope).total.missions
    assert counts == {"ana": 6, "ben": 2, "cho": 3, "fay": 4}


@pytest.mark.on_sqlite
async def test_reading_the_figures_touches_no_row_of_a_single_mission(harness):
    await harness.start()
    await approved(harness)
    rows = len(harness.rows("tallies"))
    await approved(harness)
    ana = actor(harness)

    with harness.ctx.db.snapshot() as tx, traced(tx) as statements:
        assert breakdown(harness.ctx, tx, ana, last_days(harness.ctx, tx))[0].total.missions == 2

    assert len(harness.rows("tallies")) == rows
    assert [text.split("FROM")[1].split()[0] for text in statements] == ["tallies"]


async def test_what_people_typed_changes_no_rate_and_is_no_crew(harness):
    await harness.start()
    await approved(harness)
    await decide(harness, await drafted(harness), "Reject", {"note": "No."})
    for text in ("we sign as Support", "refunds take a week"):
        await harness.say("ben", f"remember {text}")
        await harness.tap("ana", harness.last(button="Approve"), "Approve")
    ctx, ana = harness.ctx, actor(harness)
    await ctx.write(start_tool_call, ana, "knowledge_search", {"query": "refund"})
    await harness.settle()

    scope = await ctx.read(last_days)
    total = (await ctx.read(overview, ana, scope)).total
    assert (total.missions, total.first_time_rate, total.success_rate) == (5, 1 / 2, 1 / 2)
    assert [line.name for line in await ctx.read(breakdown, ana, scope)] == ["reply_desk"]
    (tool,) = await ctx.read(breakdown, ana, replace(scope, subject="tool"))
    assert (tool.name, tool.total.success_rate) == ("knowledge_search", 1)


@pytest.mark.on_sqlite
async def test_the_figures_that_the_first_release_stored_are_corrected(harness):
    release = Path(__file__).parents[2] / "fixtures" / "releases" / "0.1.0"
    shutil.copytree(release / "home", harness.setup.home, dirs_exist_ok=True)
    harness.setup.config = None
    harness.now = datetime.fromisoformat(
        json.loads((release / "facts.json").read_text())["made_at"]
    )
    await harness.start()

    def figures(ctx, tx):
        lines = breakdown(ctx, tx, actor(harness), last_days(ctx, tx))
        assert "memory" not in [line.name for line in lines]
        rows = tx.tallies.all("subject requester name audience")
        return [vars(row) | {"id": 0} for row in rows]

    def enter_again(ctx, tx):
        for mission in tx.missions.all(ended_at=Not(None), erased_at=None):
            remove_from_ledger(tx, mission.id)
            enter_in_ledger(ctx, tx, mission)

    assert harness.rows("missions", crew="memory", status="COMPLETED")
    migrated = await harness.ctx.read(figures)
    await harness.ctx.write(enter_again)
    assert migrated == await harness.ctx.read(figures)
