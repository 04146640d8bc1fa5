"""`text_to_speech`: a recording from ElevenLabs or an OpenAI-compatible speech API."""

from collections.abc import Mapping
from urllib.parse import quote

from core.base.codec import Json
from core.contracts.tools import Tool, ToolContext, ToolFailed
from crews.tools.providers.endpoints import OPENAI, compatible, hosted, setting
from crews.tools.providers.exchange import ask, parse, unusable
from crews.tools.providers.media import POSTED_FILE, format_of, post_file
from crews.tools.schemas import (
    arguments_of,
    text_up_to,
)

SECONDS = 180
_MAX_TEXT = {OPENAI: 4096, "elevenlabs": 10_000}
_ELEVENLABS_VOICE = "JBFqnCBsd6RMkjVDRZzb"
_SET_UP = (
    "No speech model is set up. Set ELEVENLABS_API_KEY, or COUNTERSIGN_SPEECH_URL and "
    "COUNTERSIGN_SPEECH_MODEL for an OpenAI-compatible server."
)


def text_to_speech(env: Mapping[str, str]) -> Tool:
    endpoint = compatible(env, "SPEECH") or hosted(
        env,
        "elevenlabs",
        url="https://api.elevenlabs.io",
        model="eleven_multilingual_v2",
        key_header="xi-api-key",
    )
    longest = _MAX_TEXT[endpoint.provider if endpoint else OPENAI]

    async def run(context: ToolContext, arguments: Json) -> Json:
        if endpoint is None:
            raise ToolFailed(_SET_UP)
        if endpoint.provider == OPENAI:
            path = "/audio/speech"
            request = {
                "model": endpoint.model,
                "input": arguments["text"],
                "voice": setting(env, "COUNTERSIGN_SPEECH_VOICE", "alloy"),
                "response_format": "mp3",
            }
        else:
            voice = quote(setting(env, "ELEVENLABS_VOICE", _ELEVENLABS_VOICE), safe="")
            path = f"/v1/text-to-speech/{voice}?output_format=mp3_44100_128"
            request = {"model_id": endpoint.model, "text": arguments["text"]}
        data = await ask(context, endpoint, path, request, seconds=SECONDS)
        if found := format_of(data, "audio"):
            return await post_file(context, "speech", found, data)
        raise unusable(endpoint, "audio", await parse(data))

    return Tool(
        name="text_to_speech",
        description=f"Read up to {longest} characters aloud, and post the audio in the thread.",
        arguments=arguments_of(text=text_up_to(longest)),
        result=POSTED_FILE,
        run=run,
        repeatable=True,
        timeout=SECONDS + 10,
        unavailable=endpoint.fault if endpoint else _SET_UP,
    )
