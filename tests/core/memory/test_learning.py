"""A correction may become one proposed memory, and never touches the mission that it came from."""

import pytest

from core.receipts.issuing import predicate_of
from tests.fakes.model import Held, Http
from tests.fakes.server import until

RULE = "Always sign as the Support Desk."
EDIT = {"body": "Bring the bike in any weekday.\nThe Support Desk"}
PROPOSAL = "Approve this memory?"
NOTICING = """
name: noticing
description: Notices things.
steps: [{name: watcher, prompt: Notice something.}]
deliverable: {kind: REPORT, body: Done., remember: "{{ watcher.text }}"}
"""


async def corrected(office, *corrections, user="ben", settle=True, **where):
    request = await office.say(user, "run reply_desk Dana wants to return her bike", **where)
    for values in corrections:
        button = "Edit" if "body" in values else "Request changes"
        await office.tap("ana", office.last(button="Approve"), button, values)
    await office.tap("ana", office.last(button="Approve"), "Approve", settle=settle)
    return request


async def test_several_corrections_make_one_call_and_one_card(office, model):
    model.script("memory", {"text": RULE})
    await office.start()
    request = await corrected(office, {"note": "Friendlier, please."}, EDIT)

    [call], [card] = model.calls_to("memory"), office.shown(PROPOSAL)
    assert call.body["response_format"]["json_schema"]["name"] == "memory"
    assert "Friendlier, please." in call.text and "+The Support Desk" in call.text
    assert card.root == request and RULE in card.text

    [work], [proposal] = (office.rows("missions", crew=crew) for crew in ("reply_desk", "memory"))
    [receipt] = office.rows("receipts", mission_id=work.id, status="COMPLETED")
    assert receipt.events == len(office.rows("events", log=work.id))
    await office.tap("ana", card, "Approve")
    predicate = predicate_of(office.rows("receipts", mission_id=proposal.id)[-1])
    assert [call["step"] for call in predicate["calls"]] == ["memory"]

    await office.say("ben", "receipt", under=request)
    assert len(office.shown(f"Receipt {receipt.hash[:12]}")) == 2


async def test_the_thread_still_follows_up_on_the_work_after_a_proposal(office, model):
    model.script("memory", {"text": RULE})
    model.script("triage", {"intent": "follow_up", "requests": [], "reply": ""})
    await office.start()
    request = await corrected(office, EDIT)
    await office.say("ben", "now in German", under=request, addressed=True)
    assert "now in German" in model.calls_to("writer")[-1].text
    assert RULE not in model.calls_to("triage")[0].text


async def test_the_hand_over_does_not_wait_and_a_restart_proposes_once(office, model):
    model.script("memory", Held({"text": RULE}), {"text": RULE})
    await office.start()
    await corrected(office, EDIT, settle=False)
    await until(lambda: model.calls_to("memory"))
    assert "Ready" in office.last("Receipt").text
    await office.start()
    await office.settle()
    assert len(office.shown(PROPOSAL)) == 1


@pytest.mark.parametrize("answer", [{"text": " "}, {"text": "x" * 1001}, Http(401), "no JSON"])
async def test_a_model_that_fails_or_has_nothing_to_propose_posts_nothing(office, model, answer):
    model.always("memory", answer)
    await office.start()
    await corrected(office, EDIT)
    assert model.calls_to("memory") and "Ready" in office.last().text
    assert [mission.status for mission in office.rows("missions")] == ["COMPLETED"]


async def test_no_call_is_made_without_a_correction_or_without_budget(office, model):
    await office.start()
    await corrected(office)
    await office.say("ben", "run reply_desk Dana again")
    office.setup.config["budgets"] = {"day_tokens": 1}
    await office.start()
    await office.tap("ana", office.last(button="Approve"), "Edit", EDIT)
    await office.tap("ana", office.last(button="Approve"), "Approve")
    assert not model.calls_to("memory") and "Ready" in office.last().text


async def test_what_was_forgotten_is_not_proposed_again(office, model, remembered):
    model.script("memory", {"text": RULE})
    await office.start()
    await office.say("ana", f"forget {await remembered('we sign as the Support Desk')}")
    await corrected(office, EDIT)
    assert "we sign as" not in model.calls_to("memory")[0].text
    assert "Ready" in office.last().text


async def test_a_lesson_from_a_direct_chat_is_the_requesters_own(office, model):
    model.script("memory", {"text": RULE})
    await office.start()
    await office.say("ben", "run reply_desk Dana", to="direct")
    await office.tap("ana", office.last(button="Approve", room="slack:@ANA"), "Edit", EDIT)
    await office.tap("ana", office.last(button="Approve", room="slack:@ANA"), "Approve")
    [card] = office.shown(PROPOSAL)
    assert card.address == "slack:DBEN" and "needs Ben" in card.text


async def test_with_no_model_a_note_that_states_a_rule_is_proposed(office):
    for name in [name for name in office.setup.env if name.startswith("COUNTERSIGN_MODEL")]:
        del office.setup.env[name]
    await office.start()
    await corrected(office, {"note": "Never mind the date."})
    assert not office.shown(PROPOSAL)
    await corrected(office, {"note": RULE}, {"note": "Shorter."})
    assert RULE in office.last(PROPOSAL).text


async def test_a_crew_file_can_propose_a_memory(office, model):
    office.setup.add_crew(NOTICING)
    model.script("watcher", {"text": ""}, {"text": "Acme bills on the first Monday."})
    await office.start()
    for _ in range(2):
        await office.say("ben", "run noticing the Acme invoices")
    [card] = office.shown(PROPOSAL)
    assert "Acme bills on the first Monday." in card.text and not model.calls_to("memory")
