"""A goal takes one step at a time, sleeps in between, and keeps to its limits."""

from datetime import timedelta

import pytest

from core.contracts.addresses import Address
from core.contracts.events import Author, Message, MessageDeleted
from core.evals.replay import replay_mission
from core.inbox.edits import note_deletion, note_edit
from core.outbox.outcomes import move_chat
from core.services.retention.erasure import erase, select
from gateway.web.app import build_app
from storage.restored import mark_restored
from tests.core.inbox.test_mail import arrives
from tests.fakes.browser import Visitor
from tests.fakes.harness import CHANNEL
from tests.fakes.history import actor
from tests.fakes.mail import DANA, letter
from tests.fakes.model import Held, Http
from tests.fakes.server import until
from tests.fakes.team import statuses

GOAL = f"goal: get our deposit back from Harlow, {DANA}"
WRITE = {"next": "step", "crew": "life_admin", "task": "Ask Harlow for the deposit."}
CHASE = WRITE | {"task": "Remind Harlow."}
WAIT = {"next": "wait", "waiting_for": "Harlow", "days": 7}


@pytest.fixture(autouse=True)
def letters(model):
    text = {"subject": "Our deposit", "body": "Please return our deposit."}
    facts = {"recipient": "Harlow", "address": DANA, "wanted": "Deposit", "known": []}
    model.always("facts", facts | {"missing": [], "deadline": ""})
    model.always("letter", text)
    model.always("review", text)


async def confirmed(harness, text=GOAL, **where):
    await harness.start()
    root = await harness.say("ben", text, **where)
    await harness.tap("ben", harness.last(button="Confirm"), "Confirm")
    return root


async def approve(harness):
    await harness.tap("ana", harness.last(button="Approve"), "Approve")


async def asleep(harness, model, *later, **where):
    """Its first letter is approved."""
    model.script("goal", WRITE, WAIT, *later)
    root = await confirmed(harness, **where)
    await approve(harness)
    return root


def status(harness):
    return harness.rows("goals")[0].status


async def test_nothing_starts_before_confirm_and_only_its_own_people_confirm(harness, model):
    await harness.start()
    await harness.say("ana", GOAL)
    card = harness.last("Pursue this goal?")

    refused = await harness.tap("ben", card, "Confirm")
    await harness.tap("ana", card, "Cancel")

    assert "Only the requester or an approver" in refused.text
    assert (model.calls, harness.rows("missions"), status(harness)) == ([], [], "STOPPED")


async def test_it_sleeps_without_a_model_through_restarts_and_then_follows_up(harness, model):
    root = await asleep(harness, model, CHASE)
    assert harness.last("Waiting for Harlow. I look again on Tue 9 Mar", root=root)
    calls = len(model.calls)

    await harness.wait("3d")
    await harness.start()
    await harness.wait("3d")
    assert len(model.calls) == calls

    await harness.wait("1d")
    assert statuses(harness) == ["COMPLETED", "WAITING_APPROVAL"]
    prompt = model.calls_to("goal")[-1].text
    assert "Please return our deposit." in prompt and "The time has come" in prompt
    assert "Objective: Remind Harlow." in model.calls_to("letter")[-1].text


async def test_a_mail_wakes_it_and_an_autoresponder_does_not(harness, model, mail):
    root = await asleep(harness, model, {"next": "ask", "message": "Has the money arrived?"})

    await arrives(harness, letter("I am away.", to=mail.sent[0], Auto_Submitted="auto-replied"))
    assert len(model.calls_to("goal")) == 2
    await arrives(harness, letter("We paid it today.", to=mail.sent[0]))

    assert "We paid it today." in model.calls_to("goal")[-1].text
    assert harness.last("We paid it today.", root=root).buttons == {}
    assert harness.last("Has the money arrived?", root=root)


async def test_a_reply_wakes_it_and_a_wrong_end_can_be_undone(harness, model):
    root = await asleep(harness, model, {"next": "met", "message": "Cho saw the money."}, WAIT)

    await harness.say("cho", "the money is in", under=root)

    assert "Cho has just written in the thread:\nthe money is in" in model.calls[-1].text
    assert status(harness) == "MET"
    await harness.tap("ben", harness.last("This goal is met"), "Keep going")
    assert (status(harness), len(model.calls_to("goal"))) == ("OPEN", 4)


async def test_a_stranger_does_not_wake_it(harness, model):
    root = await asleep(harness, model)

    await harness.say("zed", "the money is in", under=root)

    assert len(model.calls_to("goal")) == 2


async def test_whoever_prompts_a_step_has_asked_for_it(harness, model):
    harness.setup.config["approvals"] = {"default": {"self_approval": False}}
    root = await asleep(harness, model, CHASE)

    await harness.say("cho", "threaten them with court", under=root)
    await harness.tap("cho", harness.last(button="Approve"), "Approve")

    assert statuses(harness) == ["COMPLETED", "WAITING_APPROVAL"]


async def test_after_a_rejected_step_it_waits_for_people(harness, model):
    model.script("goal", WRITE)
    await confirmed(harness)

    await harness.tap("ana", harness.last(button="Reject"), "Reject")
    await harness.wait("30d")

    assert len(model.calls_to("goal")) == 1
    assert len(harness.shown("The goal waits for you")) == 1


async def test_steps_that_need_no_approval_cannot_run_on(harness, model):
    harness.setup.add_crew(
        "name: look\ndescription: Looks.\nsteps: [{name: look, prompt: Look.}]\n"
        "deliverable: {kind: REPORT, body: '{{ look.text }}'}"
    )
    model.always("look", {"text": "Nothing."})
    model.always("goal", WRITE | {"crew": "look"})

    await confirmed(harness)

    assert statuses(harness) == ["COMPLETED"] * 3
    assert harness.last("The goal waits for you")


async def test_a_deadline_wakes_it_in_place_of_its_card(harness, model):
    facts = {"recipient": "Harlow", "address": DANA, "wanted": "Deposit", "known": []}
    model.always("facts", facts | {"missing": [], "deadline": "2027-03-05"})
    await asleep(harness, model, CHASE, text=GOAL + " by 2027-03-05")

    await harness.wait("4d")

    assert statuses(harness) == ["COMPLETED", "WAITING_APPROVAL"]
    assert harness.shown("Due now") == []


@pytest.mark.parametrize(
    ("words", "last_day"),
    [
        ("until 20 March, and no longer", "Sat 20 Mar"),
        ("until Friday", "Fri 5 Mar"),
        ("until 2027-06-01.", "Tue 1 Jun"),
        ("until they give in", "Sat 1 May"),
        ("by 20 March", "Sat 1 May"),
    ],
)
async def test_the_card_names_the_end(harness, words, last_day):
    await harness.start()

    await harness.say("ben", f"{GOAL} {words}")

    assert last_day in harness.last("Pursue this goal?").text


async def test_it_ends_at_its_date_without_a_model(harness, model):
    await asleep(harness, model, text=GOAL + " until 9 March")
    assert harness.last("I look again on Fri 5 Mar")

    await harness.wait("8d")

    assert (status(harness), len(model.calls_to("goal"))) == ("EXPIRED", 2)
    ended = harness.last("has reached its end date")
    assert "For Ben" in ended.text.replace("@", "")
    model.script("goal", WAIT)
    await harness.tap("ben", ended, "Keep going")
    assert harness.last("Ben has me keep going, until Wed 17 Mar")


async def test_it_ends_with_its_budget(harness, model):
    harness.setup.config["goals"] = {"tokens": 100, "budget": "0.000001"}
    model.script("goal", WRITE)
    await confirmed(harness)

    await approve(harness)

    assert (status(harness), len(model.calls_to("goal"))) == ("OUT_OF_BUDGET", 1)


async def test_goals_says_who_is_awaited_and_stop_ends_the_step_too(harness, model):
    root = await asleep(harness, model, CHASE)
    await harness.wait("2d")
    await harness.say("cho", "goals")
    assert "waits for Harlow, since Tue 2 Mar" in harness.last("Open goals").text
    await harness.say("cho", "goals", to="slack:C7")
    assert harness.last("No goal is open here")

    await harness.wait("5d")
    await harness.say("cho", "goals")
    assert "a decision by Ana or Cho, since Tue 9 Mar" in harness.last("Open goals").text
    await harness.say("ben", "goal stop", under=root)

    assert (status(harness), statuses(harness)) == ("STOPPED", ["COMPLETED", "CANCELLED"])
    await harness.wait("90d")
    assert len(model.calls_to("goal")) == 3


async def test_without_a_model_it_takes_a_first_step(harness, model):
    for name in model.env:
        del harness.setup.env[name]
    await confirmed(harness)
    await harness.say("ben", "goals")

    assert not harness.ctx.services.models.configured
    assert "waits for a decision" in harness.last("Open goals").text


@pytest.mark.on_sqlite
async def test_after_a_restore_a_step_that_fell_due_is_not_taken_unasked(harness, model):
    await asleep(harness, model)
    await harness.stop()
    mark_restored(harness.ctx.db.path, harness.now)
    harness.now += timedelta(days=8)

    await harness.start()
    await harness.settle()

    assert len(model.calls_to("goal")) == 2
    assert harness.last("The goal waits for you")


async def test_a_step_replays(harness, model):
    await asleep(harness, model, CHASE)
    await harness.wait("7d")
    await harness.tap("ana", harness.last(button="Reject"), "Reject")

    for mission in harness.rows("missions"):
        assert (await replay_mission(harness.ctx, actor(harness), mission.id)).same


async def test_age_spares_an_open_goal_and_erasing_its_owner_ends_it(harness, model):
    await asleep(harness, model, WAIT | {"message": "Harlow is slow."})
    await harness.wait("8d")
    await harness.say("cho", "goals")

    await erase(harness.ctx, actor(harness), await harness.ctx.read(select, before=harness.now))
    assert harness.rows("missions")[0].erased_at is None
    await erase(harness.ctx, actor(harness), await harness.ctx.read(select, person="ben"))
    await harness.wait("90d")

    assert (status(harness), len(model.calls_to("goal"))) == ("STOPPED", 3)
    with harness.ctx.db.snapshot() as tx:
        assert [b.id for b in tx.blobs.all() if b"harlow" in tx.load(b.id).lower()] == []


@pytest.mark.parametrize("to", ["direct", CHANNEL])
async def test_a_reply_gives_a_proposal_another_end(harness, to):
    await harness.start()
    root = await harness.say("ben", GOAL, to=to)
    first = harness.last("Pursue this goal?")

    await harness.say("ben", "no, until 12 march", to=to, under=None if to == "direct" else root)

    assert "Fri 12 Mar" in harness.last(button="Confirm").text
    assert "withdrawn already" in (await harness.tap("ben", first, "Confirm")).text


async def test_in_a_direct_chat_the_next_message_answers_its_question(harness, model):
    model.script("goal", {"next": "ask", "message": "What is their address?"}, WRITE)
    root = await confirmed(harness, text="goal: get our deposit back", to="direct")

    await harness.say("ben", f"oh, it is {DANA}", to="direct")

    assert DANA in model.calls_to("goal")[-1].text
    assert harness.last(button="Approve", root=root)


async def test_the_reason_for_a_rejection_reaches_the_goal(harness, model):
    model.script("goal", WRITE, {"next": "stop"})
    root = await confirmed(harness)
    await harness.tap("ana", harness.last(button="Reject"), "Reject")

    await harness.say("ana", "forget it, we do not need it any more", under=root)

    assert status(harness) == "STOPPED"


async def test_a_reminder_may_name_the_first_letters_day_and_the_goals_own_date(harness, model):
    await asleep(harness, model, CHASE | {"task": "Ask Harlow to pay by 2027-03-19."})
    text = {"subject": "Our deposit", "body": "We wrote on 2 March. Please pay by 19 March."}
    model.always("letter", text)
    model.always("review", text)

    await harness.wait("7d")

    assert "please check" not in harness.last("We wrote on 2 March").text


async def test_the_board_shows_a_goal_to_those_who_may_end_it(harness, model):
    harness.setup.config["people"]["dan"] = {"slack": "DAN", "roles": ["member"]}
    await asleep(harness, model, text=GOAL + " <b>now</b>")
    app, [goal] = build_app(harness.gateway), harness.rows("goals")
    cho, dan = [await Visitor(harness, app).sign_in(name) for name in ("cho", "dan")]

    assert "<b>now</b> Waits for Harlow, since 2 Mar 2027" in await cho.read("/goals")
    assert goal.id not in await dan.read("/goals")
    await dan.submit("/goals", goal=goal.id, action="stop")
    assert status(harness) == "OPEN"
    await cho.submit("/goals", goal=goal.id, action="met")
    assert harness.last("Cho marked this goal as met")


async def test_a_newer_word_replaces_the_plan_that_is_being_made(harness, model):
    slow = Held(WAIT | {"days": 30})
    root = await asleep(harness, model, slow, WAIT | {"days": 1})
    await harness.say("ben", "give them a month", under=root, settle=False)
    await until(lambda: len(model.calls_to("goal")) == 3)

    await harness.say("ben", "no, look again tomorrow", under=root)
    slow.release()
    await harness.settle()

    assert "give them a month" in model.calls_to("goal")[-1].text
    assert harness.rows("goals")[0].wake_at == harness.now + timedelta(days=1)


async def test_an_edited_reply_is_still_the_goals(harness, model):
    root = await asleep(harness, model, Held(WAIT), {"next": "met"})
    sent = await harness.say("ben", "the mony is in", under=root, settle=False)
    await until(lambda: len(model.calls_to("goal")) == 3)

    place = {"address": Address.parse(CHANNEL), "id": sent, "root": root}
    await harness.ctx.write(note_edit, Message(author=Author(id="BEN"), text="It is in", **place))
    await harness.settle()

    assert status(harness) == "MET"


async def test_it_looks_again_a_day_after_its_planner_failed(harness, model):
    model.script("goal", {"next": "ask", "message": "Which flat?"}, Http(400), WRITE)
    root = await confirmed(harness)
    await harness.say("ben", "the one in Leeds", under=root)

    await harness.wait("1d")

    assert statuses(harness) == ["WAITING_APPROVAL"]


async def test_a_deadline_does_not_override_a_rejection(harness, model):
    facts = {"recipient": "Harlow", "address": DANA, "wanted": "Deposit", "known": []}
    model.always("facts", facts | {"missing": [], "deadline": "2027-03-12"})
    await asleep(harness, model, CHASE, text=GOAL + " by 2027-03-12")
    await harness.wait("7d")
    await harness.tap("ana", harness.last(button="Reject"), "Reject")

    await harness.wait("7d")

    assert len(model.calls_to("goal")) == 3


async def test_only_who_may_stop_it_can_talk_it_into_stopping(harness, model):
    harness.setup.config["people"]["dan"] = {"slack": "DAN", "roles": ["member"]}
    root = await asleep(harness, model, {"next": "stop"})

    await harness.say("dan", "drop this", under=root)

    assert status(harness) == "OPEN" and harness.last("The goal waits for you")


async def test_a_request_that_says_until_is_no_new_end(harness, model):
    model.script("triage", {"intent": "answer", "reply": "Noted."})
    await harness.start()
    await harness.say("ben", GOAL, to="direct")

    await harness.say("ben", "Tell the dentist that I am away until Friday", to="direct")

    assert harness.last("Noted.") and len(harness.rows("goals")) == 1


async def test_a_deleted_goal_cannot_be_confirmed(harness, model):
    await harness.start()
    root = await harness.say("ben", GOAL)
    await harness.ctx.write(note_deletion, MessageDeleted(address=Address.parse(CHANNEL), id=root))

    await harness.tap("cho", harness.last(button="Confirm"), "Confirm")

    assert model.calls == []


async def test_a_chat_that_moves_is_told_that_its_goals_ended(harness, model):
    await asleep(harness, model)

    await harness.ctx.write(move_chat, Address.parse(CHANNEL), Address.parse("slack:C9"))

    assert status(harness) == "STOPPED"
    assert harness.last("lost their threads", address="slack:C9")


async def test_erasing_its_owner_stops_it_even_while_a_step_waits(harness, model):
    model.script("goal", WRITE)
    await confirmed(harness)

    await erase(harness.ctx, actor(harness), await harness.ctx.read(select, person="ben"))
    await harness.settle()

    assert status(harness) == "STOPPED" and harness.last("This goal has ended")
