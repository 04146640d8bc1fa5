"""Past a limit comes a quick refusal that says what to do, and no model call."""

import pytest

from core.base.files import File
from core.contracts.events import Attachment, Author, Quote
from tests.fakes.harness import CHANNEL
from tests.fakes.model import Held
from tests.fakes.server import until

ANSWER = {"intent": "answer", "requests": [], "reply": "Noted."}


def attachment(name, size=1):
    return Attachment(name=name, media_type="application/pdf", size=size, handle=name)


@pytest.mark.parametrize(
    ("details", "refusal"),
    [
        ({"quotes": (Quote("Dana", "x" * 60_000),)}, "Attach the text as a file instead."),
        ({"attachments": (attachment("scan.pdf", 21 << 20),)}, "scan.pdf is over 20 MB"),
        ({"files": [File(f"{n}.txt", "text/plain", b"x") for n in range(11)]}, "That is 11 files"),
    ],
    ids=["characters", "megabytes", "files"],
)
async def test_too_much_in_one_message_is_refused_with_the_remedy(harness, model, details, refusal):
    await harness.start()
    await harness.say("ben", "see to this", **details)

    assert refusal in harness.last().text
    assert (model.calls, harness.rows("files")) == ([], [])


async def test_a_refused_album_gets_one_answer(harness, model):
    await harness.start()
    scan = attachment("scan.pdf", 21 << 20)
    await harness.say("ben", "see to these", album="a", attachments=(scan,))
    for name in ("two.pdf", "three.pdf"):
        await harness.say("ben", "", album="a", addressed=False, attachments=(attachment(name),))
    await harness.wait("2s")

    assert len(harness.shown()) == 1
    assert model.calls == []


async def test_a_flood_is_refused_once_for_one_person_and_for_a_minute(harness):
    harness.setup.config["limits"] = {"requests_per_minute": 3, "message_characters": 20}
    await harness.start()
    await harness.say("ben", "an earlier refusal does not count as being told")
    for _ in range(8):
        await harness.say("ben", "whoami")
    await harness.say("ana", "whoami")
    assert len(harness.shown("over 3 requests in a minute")) == 1
    assert len(harness.shown("member")) == 3 + 1

    await harness.wait("40s")
    for _ in range(4):
        await harness.say("ben", "whoami")
    await harness.wait("21s")
    await harness.say("ben", "whoami")
    assert len(harness.shown("member")) == 3 + 1 + 1


async def test_what_piled_up_during_an_outage_is_no_flood(harness):
    harness.setup.config["limits"] = {"requests_per_minute": 2}
    await harness.start()
    for _ in range(5):
        await harness.say("ben", "whoami", backlog=True)

    assert len(harness.shown("member")) == 5


async def test_one_persons_requests_never_take_every_worker(harness, model):
    harness.setup.config["limits"] = {"concurrency": 4}
    model.always("triage", lambda call: ANSWER if "mine" in call.text else Held(ANSWER))
    await harness.start()
    for number in range(10):
        await harness.say("ben", f"request {number}", settle=False)

    mine = await harness.say("ana", "mine", settle=False)

    assert await until(lambda: harness.shown("Noted.", root=mine))


async def test_bots_are_ignored_and_an_allowed_one_gets_only_a_few_turns(harness):
    harness.setup.config["bots"] = {"allow": ["slack:FRIEND"], "turns": 2}
    await harness.start()
    for bot in ["OTHER", "FRIEND"] * 4:
        await harness.say(bot, "whoami", author=Author(id=bot, name="Bot", is_bot=True))

    assert [item.user for item in harness.rows("inbox")] == ["FRIEND"] * 2


async def test_someone_who_could_not_be_looked_up_is_a_guest_for_that_message_only(harness):
    harness.setup.config["channels"] = {CHANNEL: {"members": "everyone"}}
    await harness.start()

    await harness.say("eve", "run reply_desk first", author=Author(id="EVE", is_guest=True))
    await harness.say("ben", "run reply_desk listed", author=Author(id="BEN", is_guest=True))
    await harness.say("eve", "run reply_desk second")

    assert [item.message for item in harness.rows("inbox", "message")] == ["m2", "m3"]
    assert len(harness.rows("missions")) == 2
