"""Speech to text: an OpenAI-compatible API, or Whisper on this machine."""

from collections.abc import Mapping
from importlib.util import find_spec

from adapters.speech.api import ApiTranscriber
from adapters.speech.whisper import LocalWhisper
from core.errors import BadSetting, needs_extra
from core.models.contract import Transcriber


def build_transcriber(env: Mapping[str, str]) -> Transcriber | None:
    url, model = (
        env.get("COUNTERSIGN_TRANSCRIPTION_URL"),
        env.get("COUNTERSIGN_TRANSCRIPTION_MODEL"),
    )
    if url:
        if not url.startswith(("http://", "https://")) or not model:
            raise BadSetting(
                "Transcription needs COUNTERSIGN_TRANSCRIPTION_URL, an address that ends in /v1, "
                "and the model's name in COUNTERSIGN_TRANSCRIPTION_MODEL."
            )
        return ApiTranscriber(url.rstrip("/"), model, env.get("COUNTERSIGN_TRANSCRIPTION_KEY", ""))
    if "COUNTERSIGN_WHISPER" not in env:
        return None
    if find_spec("faster_whisper") is None:
        raise BadSetting(needs_extra("COUNTERSIGN_WHISPER", "voice"))
    return LocalWhisper(env["COUNTERSIGN_WHISPER"])
