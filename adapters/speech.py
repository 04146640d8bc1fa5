"""Speech to text: an OpenAI-compatible API, or Whisper on this machine."""

import asyncio
import io
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from adapters.models.connection import retry_after
from core.base.errors import BadSetting, needs_extra
from core.base.files import File
from core.base.i18n import tr
from core.base.urls import is_on_this_machine
from core.contracts.models import ModelBusy, ModelRefused, Transcriber, Transcript, Usage

if TYPE_CHECKING:
    import httpx

_SECONDS = 120
# The server tells the format by the file's name, and knows an Opus voice note only as .ogg.
_SUFFIXES = {".oga": ".ogg", ".opus": ".ogg", "": ".ogg"}
_REMEDY = tr("An admin can check the COUNTERSIGN_TRANSCRIPTION_ settings.")

LONGEST_MINUTES = 20
_SAMPLES_A_SECOND = 16_000


def build_transcriber(env: Mapping[str, str]) -> Transcriber | None:
    if url := env.get("COUNTERSIGN_TRANSCRIPTION_URL"):
        model = env.get("COUNTERSIGN_TRANSCRIPTION_MODEL")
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


@dataclass(frozen=True)
class ApiTranscriber:
    url: str
    name: str
    key: str = field(repr=False)
    is_billed: bool = True

    def _new_client(self) -> "httpx.AsyncClient":
        import httpx

        return httpx.AsyncClient(
            timeout=_SECONDS,
            verify=httpx.create_ssl_context(),
            trust_env=not is_on_this_machine(self.url),
        )

    async def transcribe(self, audio: File) -> Transcript:
        import httpx

        suffix = PurePosixPath(audio.name).suffix.lower()
        upload = (f"voice{_SUFFIXES.get(suffix, suffix)}", audio.data, audio.media_type)
        try:
            async with await asyncio.to_thread(self._new_client) as client:
                reply = await client.post(
                    f"{self.url}/audio/transcriptions",
                    headers={"authorization": f"Bearer {self.key}"} if self.key else {},
                    data={"model": self.name, "response_format": "json"},
                    files={"file": upload},
                )
        # The last two are httpx's answer to a proxy that it cannot use.
        except (httpx.HTTPError, httpx.InvalidURL, ImportError, ValueError) as error:
            cause = tr(
                "the transcription server could not be reached ({kind})", kind=type(error).__name__
            )
            raise ModelBusy(cause, remedy=_REMEDY) from error
        cause = tr(
            "the transcription server answered {status} ({text})",
            status=reply.status_code,
            text=reply.text[:200],
        )
        if reply.status_code == 429 or reply.status_code >= 500:
            busy = ModelBusy(cause, remedy=_REMEDY)
            busy.wait = retry_after(reply.headers, datetime.now(UTC))
            raise busy
        try:
            return _read(reply.raise_for_status().json())
        except (httpx.HTTPError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise ModelRefused(cause, remedy=_REMEDY) from error


def _read(body: Any) -> Transcript:
    text, used = body["text"].strip(), body.get("usage") or {}
    if "input_tokens" not in used:
        return Transcript(text)
    usage = Usage(input_tokens=int(used["input_tokens"]), output_tokens=int(used["output_tokens"]))
    return Transcript(text, usage)


class LocalWhisper:
    is_billed = False

    def __init__(self, model: str) -> None:
        """`model` is a size such as "small", a name on Hugging Face, or a folder."""
        self.name = f"whisper:{Path(model).name}"
        self._source = model
        self._model: Any = None
        self._lock = asyncio.Lock()
        self._loading = threading.Lock()

    async def transcribe(self, audio: File) -> Transcript:
        # One at a time, so that notes queue here and not in the threads that everything shares.
        async with self._lock:
            return await asyncio.to_thread(self._transcribe, audio)

    def _transcribe(self, audio: File) -> Transcript:
        from faster_whisper import decode_audio

        try:
            samples = decode_audio(io.BytesIO(audio.data), _SAMPLES_A_SECOND)
        except Exception as error:
            raise ModelRefused(
                tr("{name} is not audio that I can read", name=audio.name)
            ) from error
        if len(samples) > LONGEST_MINUTES * 60 * _SAMPLES_A_SECOND:
            cause = tr(
                "{name} is longer than {most} minutes", name=audio.name, most=LONGEST_MINUTES
            )
            raise ModelRefused(cause + ". " + tr("Send a shorter one."))
        # Without the filter, Whisper makes up words for silence.
        segments, _ = self._loaded().transcribe(samples, vad_filter=True)
        return Transcript("".join(segment.text for segment in segments))

    def _loaded(self) -> Any:
        from faster_whisper import WhisperModel

        with self._loading:
            try:
                self._model = self._model or WhisperModel(self._source, compute_type="int8")
            except Exception as error:
                raise ModelRefused(
                    tr("the Whisper model could not be loaded ({kind})", kind=type(error).__name__),
                    remedy=tr("An admin can check COUNTERSIGN_WHISPER."),
                ) from error
        return self._model
