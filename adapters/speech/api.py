"""POST /audio/transcriptions, as OpenAI defines it."""

import asyncio
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any

from adapters.models.transport import retry_after
from core.files import File
from core.models.contract import ModelBusy, ModelRefused, Transcript, Usage

_SECONDS = 120
# The server tells the format by the file's name, and knows an Opus voice note only as .ogg.
_SUFFIXES = {".oga": ".ogg", ".opus": ".ogg", "": ".ogg"}
_REMEDY = "An admin can check the COUNTERSIGN_TRANSCRIPTION_ settings."


@dataclass(frozen=True)
class ApiTranscriber:
    url: str
    name: str
    key: str = field(repr=False)
    is_billed: bool = True

    async def transcribe(self, audio: File) -> Transcript:
        import httpx

        suffix = PurePosixPath(audio.name).suffix.lower()
        upload = (f"voice{_SUFFIXES.get(suffix, suffix)}", audio.data, audio.media_type)
        try:
            async with await asyncio.to_thread(httpx.AsyncClient, timeout=_SECONDS) as client:
                reply = await client.post(
                    f"{self.url}/audio/transcriptions",
                    headers={"authorization": f"Bearer {self.key}"} if self.key else {},
                    data={"model": self.name, "response_format": "json"},
                    files={"file": upload},
                )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = f"the transcription server could not be reached ({type(error).__name__})"
            raise ModelBusy(cause, remedy=_REMEDY) from error
        cause = f"the transcription server answered {reply.status_code} ({reply.text[:200]})"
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
