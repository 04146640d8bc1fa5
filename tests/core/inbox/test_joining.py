"""Messages that add to, change or withdraw a request. The same on every platform."""

import pytest

from core.chat.addresses import Address
from core.chat.events import Author, Message, MessageDeleted, Quote
from core.inbox.amending import note_deletion, note_edit
from core.inbox.joining import MOST_JOINED
from tests.fakes.model import Held
from tests.fakes.office import CHANNEL
from tests.fakes.server import until

ANSWER = {"intent": "answer", "requests": [], "reply": "Noted."}
IGNORE = {"intent": "ignore", "requests": [], "reply": ""}


def asked(call):
    return call.text.rpartition("The message:\n")[2]


@pytest.fixture
async def thinking(office, model):
    """The first triage call never ends. Await the result to know that it has begun."""
    model.script("triage", Held(ANSWER))
    model.always("triage", ANSWER)
    await office.start()
    return lambda: until(lambda: model.calls)


async def edit(office, message, text, **details):
    where = {"address": Address.parse(CHANNEL), "addressed": True} | details
    await office.desk.write(
        note_edit, Message(id=message, author=Author(id="BEN"), text=text, **where)
    )
    await office.settle()


async def delete(office, message, address=CHANNEL):
    await office.desk.write(
        note_deletion, MessageDeleted(address=Address.parse(address), id=message)
    )
    await office.settle()


async def test_a_further_message_in_the_thread_is_triaged_with_the_first(office, model, thinking):
    first = await office.say("ben", "write to Dana", settle=False)
    await thinking()
    await office.say("cho", "who is Dana?", under=first, settle=False)
    await office.say("ben", "about her refund", under=first)

    assert asked(model.calls[-1]) == "write to Dana\nabout her refund"
    assert len(office.shown("Noted.")) == 1


@pytest.mark.parametrize(
    "second", [{"to": CHANNEL}, {"to": "direct", "backlog": True}], ids=["channel", "backlog"]
)
async def test_separate_mentions_and_backlog_are_separate_requests(office, model, thinking, second):
    await office.say("ben", "write to Dana", to=second["to"], settle=False)
    await thinking()
    await office.say("ben", "write to Eli", settle=False, **second)

    await until(lambda: office.shown("Noted."))
    assert asked(model.calls[-1]) == "write to Eli"


async def test_a_command_is_not_added_to_a_request(office, thinking):
    await office.say("ben", "write to Dana", to="direct", settle=False)
    await thinking()
    await office.say("ben", "whoami", to="direct", settle=False)

    assert [item.status for item in office.rows("inbox", "message")] == ["NEW", "HANDLED"]


async def test_a_fast_typist_is_answered_in_batches_and_loses_no_line(office, model):
    held = Held(ANSWER)
    model.always("triage", held)
    await office.start()
    lines = [f"line {number}" for number in range(2 * (MOST_JOINED + 1))]
    for line in lines:
        await office.say("ben", line, to="direct", settle=False)
    held.release()
    await office.settle()

    assert len(office.shown("Noted.")) == 2
    assert {line for call in model.calls for line in asked(call).splitlines()} == set(lines)


async def test_an_edit_during_triage_counts_instead_of_the_first_wording(office, model, thinking):
    message = await office.say("ben", "refund 46 euros", settle=False)
    await thinking()
    await edit(office, message, "refund 64 euros")

    assert asked(model.calls[-1]) == "refund 64 euros"
    assert len(office.shown()) == 1


async def test_an_edit_that_is_too_long_is_refused_and_not_cut(office, model):
    office.setup.config["limits"] = {"message_characters": 50}
    await office.start()
    message = await office.say("ben", "run reply_desk the return")
    await edit(office, message, "the return " * 10)

    assert office.last("I have not read the edit. That message has 110 characters")


async def test_deleting_the_first_of_two_messages_leaves_the_second(office, model, thinking):
    first = await office.say("ben", "write to Dana", settle=False)
    await thinking()
    model.script("triage", Held(ANSWER))
    await office.say("ben", "no, to Eli", under=first, settle=False)
    await until(lambda: len(model.calls) == 2)
    await delete(office, first)

    assert asked(model.calls[-1]) == "no, to Eli"
    assert "writes to the assistant" in model.calls[-1].text


async def test_a_deleted_addition_is_left_out(office, model, thinking):
    first = await office.say("ben", "write to Dana", settle=False)
    await thinking()
    model.script("triage", Held(ANSWER))
    second = await office.say("ben", "wrong chat, sorry", under=first, settle=False)
    await until(lambda: len(model.calls) == 2)
    await delete(office, second)

    assert asked(model.calls[-1]) == "write to Dana"


async def test_a_mention_added_to_overheard_chatter_makes_it_a_request(office, model):
    office.setup.config["channels"] = {CHANNEL: {"listen": "all"}}
    model.script("triage", IGNORE, ANSWER)
    await office.start()
    message = await office.say("ben", "what is our return policy", addressed=False)
    assert office.rows("outbox") == []

    await edit(office, message, "what is our return policy")

    assert office.last("Noted.")


async def test_a_command_counts_when_the_message_quotes_another(office, model):
    await office.start()
    await office.say("ben", "whoami", quotes=(Quote("Cho", "who are you?"),))

    assert office.last("member")
    assert model.calls == []
