"""Whisper on this machine, through faster-whisper. The model is loaded with the first note."""

import asyncio
import io
import threading
from pathlib import Path
from typing import Any

from core.files import File
from core.models.contract import ModelRefused, Transcript

LONGEST_MINUTES = 20
_SAMPLES_A_SECOND = 16_000


class LocalWhisper:
    is_billed = False

    def __init__(self, model: str) -> None:
        """`model` is a size such as "small", a name on Hugging Face, or a folder."""
        self.name = f"whisper:{Path(model).name}"
        self._source = model
        self._model: Any = None
        self._turn = asyncio.Lock()
        self._loading = threading.Lock()

    async def transcribe(self, audio: File) -> Transcript:
        # One at a time, so that notes queue here and not in the threads that everything shares.
        async with self._turn:
            return await asyncio.to_thread(self._transcribe, audio)

    def _transcribe(self, audio: File) -> Transcript:
        from faster_whisper import decode_audio

        try:
            samples = decode_audio(io.BytesIO(audio.data), _SAMPLES_A_SECOND)
        except Exception as error:
            raise ModelRefused(f"{audio.name} is not audio that I can read") from error
        if len(samples) > LONGEST_MINUTES * 60 * _SAMPLES_A_SECOND:
            cause = f"{audio.name} is longer than {LONGEST_MINUTES} minutes"
            raise ModelRefused(cause, remedy="Send a shorter one.")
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
                    f"the Whisper model could not be loaded ({type(error).__name__})",
                    remedy="An admin can check COUNTERSIGN_WHISPER.",
                ) from error
        return self._model
