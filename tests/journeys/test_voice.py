"""Voice notes."""

import pytest

from core.base.files import File
from tests.fakes.transcription import FakeTranscription

HELLO = {"intent": "answer", "reply": "Understood."}


def note(words):
    return [File("voice.oga", "audio/ogg", b"OggS" + words.encode())]


@pytest.fixture
async def ears(gateway):
    async with FakeTranscription() as fake:
        gateway.env |= fake.env
        yield fake


async def test_a_voice_note_is_shown_as_text_and_then_handled(chat, model, gateway, ears):
    model.script("triage", HELLO)
    ears.statuses = [503]
    await gateway.start()

    request = await chat.say("ben", "", where="direct", files={"voice.ogg": b"OggSAre you there?"})

    heard = await chat.reply(request, "Are you there?")
    assert await chat.reply(request, "Understood.", after=heard)
    assert model.calls[0].text.endswith("Are you there?")


async def test_without_transcription_the_bot_says_so_and_calls_no_model(harness, model):
    await harness.start()

    await harness.say("ben", "", to="direct", files=note("Hello"))

    assert "no transcription is set up" in harness.last().text
    assert model.calls == []


async def test_a_silent_note_is_answered(harness, ears):
    await harness.start()

    await harness.say("ben", "", to="direct", files=note(""))

    assert "I heard no words" in harness.last().text


async def test_a_failed_transcription_can_be_retried(harness, model, ears):
    model.script("triage", HELLO)
    ears.statuses = [400]
    await harness.start()
    await harness.say("ben", "", to="direct", files=note("Hello"))

    await harness.tap("ben", harness.last("answered 400", button="Retry"), "Retry")

    assert harness.last().text == "Understood."


@pytest.mark.parametrize(("failures", "last"), [(2, "FINISHED"), (3, "FAILED")])
async def test_a_busy_transcription_server_gets_three_attempts(
    harness, model, ears, failures, last
):
    model.always("triage", HELLO)
    ears.statuses = [503] * failures
    await harness.start()

    await harness.say("ben", "", to="direct", files=note("Hello"))

    calls = [call.status for call in harness.rows("model_calls") if call.step == "transcription"]
    assert calls == ["FAILED", "FAILED", last]
