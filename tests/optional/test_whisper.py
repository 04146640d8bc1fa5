"""A spoken request, transcribed by a real Whisper model: `make real-voice`."""

import io
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.optional, pytest.mark.timeout(1800)]

CACHE = Path.home() / ".cache" / "countersign"
SPOKEN = "They charged us twice for our order. Please ask for a refund."


@pytest.fixture(scope="module")
def whisper():
    """The publisher's weights, converted once in an environment of their own."""
    folder, tools = CACHE / "whisper-base", CACHE / "whisper-tools"
    if not (folder / "model.bin").exists():
        convert = "--model openai/whisper-base --quantization int8 --force --copy_files"
        for command in (
            [sys.executable, "-m", "venv", tools],
            [tools / "bin/pip", "install", "-q", "torch==2.13.0", "transformers", "ctranslate2"],
            [
                tools / "bin/ct2-transformers-converter",
                *("--output_dir", folder, *convert.split()),
                *("tokenizer.json", "preprocessor_config.json"),
            ],
        ):
            subprocess.run(command, check=True)
    return folder


@pytest.fixture
def voice_note(tmp_path):
    """Ogg Opus, as the chat apps record it."""
    if not shutil.which("espeak-ng"):
        pytest.skip("Needs espeak-ng: apt-get install espeak-ng")
    import av

    wave, packed = tmp_path / "spoken.wav", io.BytesIO()
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", wave, SPOKEN], check=True)
    with av.open(str(wave)) as source, av.open(packed, "w", format="ogg") as target:
        stream = target.add_stream("libopus", rate=48000)
        for frame in [*source.decode(audio=0), None]:
            target.mux(stream.encode(frame))
    return packed.getvalue()


@pytest.mark.parametrize("chat", ["telegram"], indirect=True)
async def test_whisper_turns_a_spoken_request_into_a_draft(
    chat, model, gateway, whisper, voice_note
):
    task = {"crew": "reply_desk", "objective": "Ask for the refund.", "priority": "normal"}
    model.script("triage", {"intent": "work", "requests": [task]})
    gateway.env["COUNTERSIGN_WHISPER"] = str(whisper)
    await gateway.start()

    request = await chat.say("ben", "", where="direct", files={"voice.ogg": voice_note})

    heard = await chat.reply(request, "I heard")
    print(heard.text)
    assert "twice" in heard.text.lower() and "refund" in heard.text.lower()
    assert await chat.reply(request, button="Approve")
