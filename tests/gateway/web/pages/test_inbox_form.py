"""Each request from the Inbox form stands alone, and waits until someone starts it."""

from gateway.web.routes import ROUTES
from tests.fakes.browser import words
from tests.fakes.model import Held


def work(objective):
    request = {"crew": "reply_desk", "objective": objective, "priority": "normal"}
    return {"intent": "work", "requests": [request], "reply": ""}


async def test_requests_that_follow_each_other_at_once_are_not_merged(browse, harness, model):
    ben, slow = await browse("ben"), Held(work("One"))
    model.always("triage", slow)
    for path, text in (("/inbox", "Dana's bike"), ("/inbox", "Eli's saddle"), ("/chat", "Fay")):
        await ben.post(path, data={"csrf": ben.csrf, "text": text})
    slow.release()
    await harness.settle()

    assert [item.status for item in harness.rows("inbox")] == ["HANDLED"] * 3
    assert len(harness.rows("missions", status="DRAFT")) == 2
    assert not any("Dana" in call.text and "Eli" in call.text for call in model.calls[:2])


async def test_a_request_neither_answers_nor_changes_the_one_before(browse, harness, model):
    ben = await browse("ben")
    await ben.chat("run reply_desk Fay wants a bell")
    model.script("triage", {"intent": "ask", "requests": [], "reply": "Which bike?"}, work("Two"))
    await ben.submit("/inbox", text="Dana's bike")
    await ben.submit("/inbox", text="Eli's saddle")

    prompt = model.calls_to("triage")[-1].text
    assert ("Eli" in prompt, "Dana" in prompt, "Fay" in prompt) == (True, False, False)
    assert [item.continues for item in harness.rows("inbox")] == [None] * 3
    assert "Which bike? Reply in the chat" in await ben.read("/inbox")

    (asked,) = harness.rows("inbox", status="ASKED")
    model.script("triage", work("The red one"))
    await ben.chat("the red one", root=asked.root)
    assert len(harness.rows("missions", status="DRAFT")) == 2


async def test_a_request_that_names_its_crew_waits_too(browse, harness, model):
    ben = await browse("ben")
    assert "<option>reply_desk</option>" in (await ben.get("/inbox")).text
    await ben.submit("/inbox", text="run reply_desk Dana's bike")
    await ben.submit("/inbox", text="Eli's saddle", for_crew="support_reply")
    refused = await ben.submit("/inbox", text="Fay's bell", for_crew="nobody")

    assert "no crew named nobody" in words(refused) and "Fay's bell" in words(refused)
    missions = harness.rows("missions", "crew")
    assert [(m.crew, m.status) for m in missions] == [
        ("reply_desk", "DRAFT"),
        ("support_reply", "DRAFT"),
    ]
    assert model.calls == []


async def test_the_address_of_a_form_can_be_opened_again(browse, harness):
    ben, cho = await browse("ben"), await browse("cho")
    await ben.submit("/inbox", text="run reply_desk Dana's bike")
    (mission,), (item,) = harness.rows("missions"), harness.rows("inbox")
    for id in (mission.id, item.id):
        assert "Start this?" in await ben.read(f"/inbox/{id}")
        assert (await cho.get(f"/inbox/{id}")).status_code == 404

    paths = {m: {route.path for route in ROUTES if route.method == m} for m in ("GET", "POST")}
    assert paths["POST"] - paths["GET"] == {"/logout"}
    assert (await ben.get("/chat/tap")).url.path == "/chat"
