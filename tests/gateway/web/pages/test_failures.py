"""Whatever failed is on the Dashboard until someone retries or dismisses it."""

import re

import pytest

from gateway.web.listing import PAGE_SIZE
from tests.fakes.browser import words
from tests.fakes.model import Http

ASK = "run reply_desk Dana wants to return her bike"


def listed(page):
    return re.findall(r'name="retry" value="(\w+)"', page.text)


@pytest.mark.parametrize(("step", "text"), [("triage", "Dana has a bike"), ("writer", ASK)])
async def test_a_request_that_the_model_fails_shows_as_failed(browse, harness, model, step, text):
    ana = await browse("ana")
    model.script(step, Http(401))
    await harness.say("ben", text)

    (job,) = harness.rows("jobs", status="FAILED")
    for path in ("/", "/jobs?status=FAILED"):
        page = await ana.read(path)
        assert job.error[:40] in page and "Retry" in page, path

    model.always("triage", {"intent": "answer", "requests": [], "reply": "Good."})
    (failure,) = listed(await ana.get("/"))
    await ana.submit("/", retry=failure)
    assert harness.last("Good." if step == "triage" else "Bring the bike")
    assert listed(await ana.get("/")) == []
    assert "Retried" in await ana.read("/jobs?status=FAILED")
    assert "already" in words(await ana.submit("/", retry=failure))


@pytest.mark.both_databases
async def test_every_failure_can_be_reached_and_dismissed(browse, harness, model):
    harness.setup.config["limits"] = {"requests_per_minute": 100}
    ana = await browse("ana")
    model.always("writer", Http(401))
    model.always("triage", Http(401))
    for number in range(PAGE_SIZE + 2):
        await harness.say("ben", ASK if number % 3 == 0 else "Dana has a bike")
    await harness.wait("8d")

    first, second = listed(await ana.get("/")), listed(await ana.get("/?page=2"))
    assert (len(first), len(second), len({*first, *second})) == (PAGE_SIZE, 2, PAGE_SIZE + 2)
    assert listed(await ana.submit("/", dismiss=" ".join(first))) == second
    assert listed(await ana.submit("/", dismiss=second[0])) == second[1:]
    assert len(harness.rows("events", kind="failure.dismissed")) == PAGE_SIZE + 1

    item = harness.rows("inbox", id=tuple(first))[0]
    assert item.id in listed(await ana.get("/inbox?status=FAILED"))
    await ana.submit("/", retry=item.id)
    assert item.id in listed(await ana.get("/"))


async def test_a_failure_in_a_direct_chat_is_its_peoples_alone(browse, harness, model):
    ben, cho = await browse("ben"), await browse("cho")
    model.script("writer", Http(401))
    model.script("triage", Http(401))
    for text in (ASK, "Dana has a bike"):
        await harness.say("ben", text, to="direct")

    assert listed(await cho.get("/")) == []
    for failure in listed(await ben.get("/")):
        for action in ("retry", "dismiss"):
            assert "no such failure" in words(await cho.submit("/", **{action: failure}))
    assert len(listed(await ben.get("/"))) == 2
