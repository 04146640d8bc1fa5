"""Past a limit comes a quick refusal that says what to do, and no model call."""

import pytest

from core.chat.events import Attachment, Author, Quote
from core.files import File
from tests.fakes.model import Held
from tests.fakes.office import CHANNEL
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
async def test_too_much_in_one_message_is_refused_with_the_remedy(office, model, details, refusal):
    await office.start()
    await office.say("ben", "see to this", **details)

    assert refusal in office.last().text
    assert (model.calls, office.rows("files")) == ([], [])


async def test_a_refused_album_gets_one_answer(office, model):
    await office.start()
    scan = attachment("scan.pdf", 21 << 20)
    await office.say("ben", "see to these", album="a", attachments=(scan,))
    for name in ("two.pdf", "three.pdf"):
        await office.say("ben", "", album="a", addressed=False, attachments=(attachment(name),))
    await office.wait("2s")

    assert len(office.shown()) == 1
    assert model.calls == []


async def test_a_flood_is_refused_once_for_one_person_and_for_a_minute(office):
    office.setup.config["limits"] = {"requests_per_minute": 3, "message_characters": 20}
    await office.start()
    await office.say("ben", "an earlier refusal does not count as being told")
    for _ in range(8):
        await office.say("ben", "whoami")
    await office.say("ana", "whoami")
    assert len(office.shown("over 3 requests in a minute")) == 1
    assert len(office.shown("member")) == 3 + 1

    await office.wait("40s")
    for _ in range(4):
        await office.say("ben", "whoami")
    await office.wait("21s")
    await office.say("ben", "whoami")
    assert len(office.shown("member")) == 3 + 1 + 1


async def test_what_piled_up_during_an_outage_is_no_flood(office):
    office.setup.config["limits"] = {"requests_per_minute": 2}
    await office.start()
    for _ in range(5):
        await office.say("ben", "whoami", backlog=True)

    assert len(office.shown("member")) == 5


async def test_one_persons_requests_never_take_every_worker(office, model):
    office.setup.config["limits"] = {"concurrency": 4}
    model.always("triage", lambda call: ANSWER if "mine" in call.text else Held(ANSWER))
    await office.start()
    for number in range(10):
        await office.say("ben", f"request {number}", settle=False)

    mine = await office.say("ana", "mine", settle=False)

    assert await until(lambda: office.shown("Noted.", root=mine))


async def test_bots_are_ignored_and_an_allowed_one_gets_only_a_few_turns(office):
    office.setup.config["bots"] = {"allow": ["slack:FRIEND"], "turns": 2}
    await office.start()
    for bot in ["OTHER", "FRIEND"] * 4:
        await office.say(bot, "whoami", author=Author(id=bot, name="Bot", is_bot=True))

    assert [item.user for item in office.rows("inbox")] == ["FRIEND"] * 2


async def test_someone_who_could_not_be_looked_up_is_a_guest_for_that_message_only(office):
    office.setup.config["channels"] = {CHANNEL: {"members": "everyone"}}
    await office.start()

    await office.say("eve", "run reply_desk first", author=Author(id="EVE", is_guest=True))
    await office.say("ben", "run reply_desk listed", author=Author(id="BEN", is_guest=True))
    await office.say("eve", "run reply_desk second")

    assert [item.message for item in office.rows("inbox", "message")] == ["m2", "m3"]
    assert len(office.rows("missions")) == 2
