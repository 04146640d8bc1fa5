"""The main job on a real model of 1.7 billion parameters, with no setting but its address."""

import json
import time
from pathlib import Path

import pytest

from core.base.files import File
from tests.fakes.command import run
from tests.fakes.site import FakeSite, needs_chromium

pytestmark = [pytest.mark.optional, pytest.mark.timeout(3600), pytest.mark.usefixtures("patient")]

README_EXAMPLE = "acme charged us twice for order 4471, need that back by friday"
CASES = Path(__file__).with_name("triage")
RETURNS = "# Returns\n\nA bike can be returned within 30 days. We refund the full price.\n"
PRICES = "date,close\n" + "".join(f"2027-02-{day},{90 + day}\n" for day in range(15, 27))
TOPICS = ["repairs", "insurance", "noise", "pets", "parking", "waste", "keys", "signs", "visits"]
CLAUSE = (
    "In all matters of {0}, the tenant follows the house rules, keeps the neighbours informed, and "
    "tells the landlord in writing of anything that may need attention. "
)
PAGES = [f"Section on {topic}\n{CLAUSE.format(topic) * 18}" for topic in TOPICS]
PAGES.insert(6, "Section on the deposit\nThe deposit of 3,200 is paid back within 21 days.")
LEASE = File("lease.txt", "text/plain", "\n\n".join([*PAGES, PAGES[0]]).encode())


@pytest.fixture
async def office(harness, llama):
    harness.setup.env |= llama.env
    for name, text in {"knowledge/returns.md": RETURNS, "prices/ACME.csv": PRICES}.items():
        (harness.setup.home / name).parent.mkdir(exist_ok=True)
        (harness.setup.home / name).write_text(text)
    began = time.monotonic()
    yield harness
    calls = [(c.step, c.input_tokens, c.output_tokens) for c in harness.rows("model_calls")]
    print(f"\n{harness.transcript()}\n{calls}\n{time.monotonic() - began:.0f} s")


async def finish(office, text, crew, **details):
    """Approves what there is to approve, and gives all that the thread was shown."""
    await office.start()
    await office.say("ben", text, **details)
    for card in [post for post in office.shown() if "Approve" in post.buttons]:
        await office.tap("ana", card, "Approve")
    [mission] = office.rows("missions")
    assert (mission.crew, mission.status) == (crew, "COMPLETED")
    assert office.rows("receipts", "mission_id", mission_id=mission.id)
    return office.transcript()


@pytest.mark.parametrize("attempt", range(5))
async def test_llama_takes_the_readmes_example_to_its_receipt(office, attempt):
    shown = await finish(office, README_EXAMPLE, "life_admin")
    assert "Approved by Ana" in shown and "does not name" not in shown


@pytest.mark.parametrize(
    ("crew", "task"),
    [
        ("support_reply", "dana@example.com asks if she can return her bike after three weeks"),
        ("reply_desk", "Dana wants to return her bike"),
        ("assistant", "what is 17 times 23?"),
        ("assistant", "translate into German: the workshop is closed on Friday"),
        ("assistant", "make a spreadsheet of these takings: Monday 120, Tuesday 95"),
        ("paper_trading", "buy 12 ACME with a 4% stop"),
        pytest.param("bug_hunter", "the demo site, 2 pages", marks=needs_chromium),
    ],
)
async def test_llama_finishes_with_each_crew(office, crew, task):
    await finish(office, f"run {crew} {task}", crew)


@pytest.mark.parametrize("attempt", range(5))
async def test_llama_finishes_a_briefing(office, attempt):
    async with FakeSite() as site:
        office.setup.config["network"] = {"allow": [site.address]}
        news = "<title>Trade news</title><p>Tyre prices rise by 8% in April, says Rubberline.</p>"
        site.page("/news", news)
        await finish(office, f"run briefing what is new on {site.url}/news", "briefing")


async def test_llama_reads_ten_pages_in_parts(office):
    task = "run assistant by when must the deposit be paid back?"
    shown = await finish(office, task, "assistant", files=[LEASE])
    assert "21 days" in shown and "read that in parts" in shown and "was not read" not in shown


async def test_llama_passes_the_doctor(offline_gateway, llama):
    offline_gateway.env |= llama.env
    found = {
        one["id"]: one for one in json.loads((await run(offline_gateway, "doctor", "--json")).out)
    }
    assert [found[id]["status"] for id in ("model", "model.tools", "model.window")] == ["OK"] * 3
    assert "8,192" in found["model.window"]["detail"]
    assert "counts as small" in found["model.window"]["detail"]


@pytest.mark.parametrize("cases", ["development", "held_out"])
async def test_llama_sorts_most_messages_and_fails_on_none(offline_gateway, llama, cases):
    offline_gateway.env |= llama.env
    options = ("--at-once", 1, "--pass-rate", 70)
    ran = await run(offline_gateway, "eval", CASES / f"{cases}.yaml", *options)
    print(f"\n{cases}: {ran.out.splitlines()[-1]}")
    assert "Triage failed" not in ran.out + ran.err and ran.status == 0


async def test_llama_runs_the_shipped_evals(offline_gateway, llama):
    offline_gateway.env |= llama.env
    ran = await run(offline_gateway, "eval", "--at-once", 1, "--pass-rate", 0)
    print(f"\n{ran.out}")
    assert "Triage failed" not in ran.out + ran.err and ran.status == 0


@pytest.mark.parametrize("attempt", range(3))
async def test_llama_takes_a_goals_first_step_and_then_waits(office, attempt):
    await office.start()
    await office.say("ben", "goal: get our deposit back from Harlow, accounts@harlow.example")
    await office.tap("ben", office.last(button="Confirm"), "Confirm")
    await office.tap("ana", office.last(button="Approve"), "Approve")

    assert [(one.crew, one.status) for one in office.rows("missions")] == [
        ("life_admin", "COMPLETED")
    ]
    assert office.rows("goals")[0].status == "OPEN"
