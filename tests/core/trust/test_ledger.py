from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal

import pytest

from core.errors import Refusal
from core.missions.threads import may_see
from core.trust.ledger import Scope, breakdown, last_days, missions_behind, overview
from tests.fakes.history import LOOKUP, actor, approved, decide, drafted
from tests.fakes.model import Http
from tests.fakes.sql import traced

DRAFT = {"subject": "Your return", "body": "Bring it in."}


async def test_each_figure_counts_what_happened_and_leads_to_its_missions(office, model):
    office.setup.config["prices"] = {"fake-model": {"input": 1, "output": 2}}
    office.setup.add_crew(LOOKUP)
    await office.start()
    plain = await drafted(office)
    await office.wait("10m")
    await decide(office, plain)
    edited = await drafted(office, crew="lookup")
    await office.wait("20m")
    await decide(office, edited, "Edit", {"body": "Bring it in on Monday."})
    await office.wait("10m")
    await decide(office, edited)
    model.script("writer", "not json", DRAFT)
    rejected = await drafted(office)
    await decide(office, rejected, "Reject", {"note": "No."})
    revised = await drafted(office)
    await decide(office, revised, "Request changes", {"note": "Shorter."})
    await decide(office, revised)
    model.script("writer", Http(401, {"error": {"message": "No."}}))
    failed = await drafted(office)
    stopped = await drafted(office)
    await office.say("ben", f"stop {stopped}")
    await drafted(office)

    desk, ana = office.desk, actor(office)
    scope = await desk.read(last_days)
    total = (await desk.read(overview, ana, scope)).total
    assert (total.missions, total.reviewed, total.decisions) == (6, 4, 5)
    assert (total.success_rate, total.first_time_rate, total.edit_rate) == (3 / 5, 1 / 4, 1 / 4)
    assert total.time_to_decision == timedelta(minutes=8)
    ended = [mission for mission in office.rows("missions") if mission.ended_at]
    assert total.known_cost == sum(mission.cost for mission in ended) > Decimal(0)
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
        assert [m.id for m in await desk.read(missions_behind, ana, scope, measure)] == missions
    page = await desk.read(missions_behind, ana, scope, "completed", limit=1, offset=1)
    assert [mission.id for mission in page] == [edited]

    lines = {
        subject: await desk.read(breakdown, ana, replace(scope, subject=subject))
        for subject in ("crew", "model", "tool")
    }
    assert {s: [(n.name, n.total.missions) for n in named] for s, named in lines.items()} == {
        "crew": [("reply_desk", 5), ("lookup", 1)],
        "model": [("fake-model", 6)],
        "tool": [("knowledge_search", 1)],
    }
    assert lines["model"][0].total.corrections == 1
    behind = await desk.read(missions_behind, ana, lines["tool"][0].total.scope, "edited")
    assert [mission.id for mission in behind] == [edited]


async def test_a_series_follows_the_teams_days_and_weeks(office):
    await office.start()
    await approved(office)
    await office.wait("10h")
    past_midnight_in_berlin = await approved(office)
    await office.wait("5d")
    await approved(office)
    desk, ana = office.desk, actor(office)
    scope = Scope(since=date(2027, 3, 2), until=date(2027, 3, 8))

    days = (await desk.read(overview, ana, scope)).series
    assert [day.missions for day in days] == [1, 1, 0, 0, 0, 0, 1]
    assert (days[2].success_rate, days[0].known_cost) == (None, None)
    assert [m.id for m in await desk.read(missions_behind, ana, days[1].scope)] == [
        past_midnight_in_berlin
    ]
    weeks = (await desk.read(overview, ana, scope, "week")).series
    assert [(w.scope.since.day, w.scope.until.day, w.missions) for w in weeks] == [
        (2, 7, 2),
        (8, 8, 1),
    ]
    with pytest.raises(Refusal, match="no figure named speed"):
        await desk.read(missions_behind, ana, scope, "speed")
    with pytest.raises(Refusal, match="the earlier day first"):
        await desk.read(overview, ana, replace(scope, since=date(2028, 1, 1)))


async def test_the_ledger_counts_exactly_the_missions_that_its_reader_may_see(office):
    office.setup.config["people"]["fay"] = {"slack": "FAY", "roles": ["member", "finance"]}
    office.setup.config["approvals"] = {"EMAIL_DRAFT": {"role": "finance"}}
    await office.start()
    for by, crew, to in [
        ("ben", "reply_desk", "slack:C1"),
        ("ben", "reply_desk", "direct"),
        ("cho", "reply_desk", "direct"),
        ("fay", "reply_desk", "direct"),
        ("ana", "briefing", "direct"),
        ("ana", "briefing", "slack:C1"),
    ]:
        await office.say(by, f"stop {await drafted(office, by=by, crew=crew, to=to)}", to=to)

    counts = {}
    with office.desk.db.snapshot() as tx:
        scope = last_days(office.desk, tx)
        for name in ("ana", "ben", "cho", "fay"):
            reader = actor(office, name)
            visible = {m.id for m in tx.missions.all() if may_see(tx, reader.person, m)}
            assert {m.id for m in missions_behind(office.desk, tx, reader, scope)} == visible
            counts[name] = overview(office.desk, tx, reader, scope).total.missions
    assert counts == {"ana": 6, "ben": 2, "cho": 3, "fay": 4}


@pytest.mark.on_sqlite
async def test_reading_the_figures_touches_no_row_of_a_single_mission(office):
    await office.start()
    await approved(office)
    rows = len(office.rows("tallies"))
    await approved(office)
    ana = actor(office)

    with office.desk.db.snapshot() as tx, traced(tx) as statements:
        assert breakdown(office.desk, tx, ana, last_days(office.desk, tx))[0].total.missions == 2

    assert len(office.rows("tallies")) == rows
    assert [text.split("FROM")[1].split()[0] for text in statements] == ["tallies"]
