"""What counts as a command, what each answers, and what triage may make of a message."""

import pytest

from core.chat.cards import code
from core.commands.dispatch import parse_command
from tests.fakes.model import Http

ASK = "run reply_desk Dana wants to return her bike"
COMMANDS = [
    "HELP",
    "/receipt",
    "Receipt?",
    "receipt 7k3f9a",
    "status.",
    "Run Reply_Desk: hi\nthere",
]
REQUESTS = [
    "Help me with this invoice",
    "run the numbers for March",
    "receipt please",
    "stop the newsletter",
    "status of order 4471",
    "schedule a meeting with Dana",
    "remember to call Dana",
    "helpful",
]


async def test_a_message_is_a_command_only_if_all_of_it_fits(office):
    await office.start()

    assert [text for text in COMMANDS if not parse_command(office.desk, text)] == []
    assert [text for text in REQUESTS if parse_command(office.desk, text)] == []
    schedule = parse_command(office.desk, "schedule weekdays 7:30: read this: http://a.example")
    assert (schedule.target, schedule.text) == ("weekdays 7:30", "read this: http://a.example")


async def test_commands_answer_from_the_rows_and_call_no_model(office, model):
    await office.start()
    root = await office.say("ben", ASK)
    [mission] = office.rows("missions")
    expected = {
        "help": "run CREW TEXT",
        "crews": "Drafts a reply to a customer.",
        "status": f"Mission {mission.id} (reply_desk) is waiting for a decision",
        "pending": "Email draft: Your return",
        "receipt": f"/r/{mission.receipt_token}",
        "whoami": "admin, approver, member",
    }

    for command, answer in expected.items():
        await office.say("ana", command, under=root)
        assert answer in office.last().text

    assert len(model.calls) == 1


async def test_chatter_in_a_missions_thread_is_left_alone(office, model):
    await office.start()
    root = await office.say("ben", ASK)
    before = len(office.shown())

    await office.say("cho", "looks good to me, stop worrying", under=root)

    assert (len(office.shown()), len(model.calls)) == (before, 1)


async def test_only_the_requester_or_an_approver_may_stop_a_mission(office):
    await office.start()
    root = await office.say("cho", ASK)
    card = office.last(button="Approve")

    await office.say("ben", "stop", under=root)
    assert "Only the requester or an approver" in office.last().text
    await office.say("ana", "stop", under=root)

    assert "Cancelled" in office.again(card).text and not office.again(card).buttons


async def test_a_chat_is_shown_only_its_own_missions(office):
    await office.start()
    await office.say("ben", "run reply_desk my private matter", to="direct")
    [mission] = office.rows("missions")

    for command in (f"receipt {mission.id}", "receipt", "status", "pending"):
        await office.say("ana", command)

    public = "".join(post.text for post in office.shown(room="slack:C1"))
    assert not any(
        word in public for word in ("private matter", "Your return", mission.receipt_token)
    )


async def test_a_sign_in_link_is_sent_privately(office):
    await office.start()

    await office.say("ben", "login")

    assert office.last("/login/").private_to == "BEN"


async def test_a_command_in_a_refusal_is_shown_as_code(office):
    await office.start()

    await office.say("ben", "schedule daily at 9: the summary, with the skill weekly-report")

    [block] = office.last().card.blocks
    assert code("countersign skills add") in block.spans and "`" not in office.last().text


@pytest.mark.parametrize(
    ("command", "answer"), [("receipt", "/r/"), ("stop", "Write stop if you want it")]
)
async def test_triage_may_name_a_command_but_only_one_that_reads(office, model, command, answer):
    model.script("triage", {"intent": "command", "command": command})
    await office.start()
    await office.say("ben", ASK)

    await office.say("ben", "can I have the receipt for that?")

    assert answer in office.last().text
    assert office.rows("missions")[0].status == "WAITING_APPROVAL"


async def test_one_triage_call_opens_the_log_of_each_of_its_missions(office, model):
    task = {"crew": "reply_desk", "objective": "Answer.", "priority": 1}
    wrong = {"intent": "work", "requests": [task | {"crew": "made_up"}]}
    model.script("triage", wrong, {"intent": "work", "requests": [task, task], "reply": None})
    await office.start()

    await office.say("ben", "answer Dana and Eli")

    assert "must be one of" in model.calls[1].text
    schema = model.calls[0].body["response_format"]["json_schema"]["schema"]
    assert "reply_desk" in schema["properties"]["requests"]["items"]["properties"]["crew"]["enum"]
    first, second = (office.rows("events", log=m.id)[:6] for m in office.rows("missions"))
    assert [event.line for event in first] == [event.line for event in second]
    assert first[0].kind == "request.received"


async def test_a_channel_that_confirms_starts_nothing_before_the_tap(office, model):
    office.setup.config["channels"] = {
        "slack:C1": {"confirm": True, "instructions": "We sell bikes."}
    }
    model.script(
        "triage", {"intent": "work", "requests": [{"crew": "reply_desk", "objective": "Hi"}]}
    )
    await office.start()
    await office.say("ben", "answer Dana")
    assert office.rows("missions")[0].status == "DRAFT"

    await office.tap("ben", office.last(button="Start"), "Start")

    assert office.last(button="Approve")
    assert all("We sell bikes." in call.text for call in model.calls)


async def test_a_failed_triage_is_answered_and_can_be_retried(office, model):
    model.script("triage", Http(401, {"error": "bad key"}), {"intent": "answer", "reply": "Hello."})
    await office.start()
    await office.say("ben", "hello")

    await office.tap("ben", office.last("401", button="Retry"), "Retry")

    assert office.last().text == "Hello."


async def test_an_overheard_channel_hears_of_a_model_outage_once(office, model):
    office.setup.config["channels"] = {"slack:C1": {"listen": "all"}}
    model.always("triage", Http(401, {"error": "bad key"}))
    await office.start()

    for remark in ("lunch?", "yes", "where"):
        await office.say("ben", remark, addressed=False)

    assert len(office.shown("401")) == 1
    assert len(office.rows("inbox", status="FAILED")) == 3


async def test_a_schedule_is_moved_by_a_bare_remark_in_its_thread(office, model):
    await office.start()
    root = await office.say("ben", "schedule every weekday at 7:30: a briefing")
    await office.tap("ben", office.last(button="Confirm"), "Confirm")

    await office.say("ben", "sounds good", under=root)
    await office.say("ben", "move it to 8", under=root)

    assert "08:00" in office.last(button="Confirm").text
    assert model.calls == []
