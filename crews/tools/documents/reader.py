"""Runs the parsers in a child process, so that no file can stall or exhaust the gateway."""

import asyncio
import base64
import json
import resource
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

from core.base.codec import Json
from core.base.files import File
from crews.tools.documents.document import (
    MAX_FILE_BYTES,
    MAX_MEMORY_BYTES,
    MAX_SECONDS,
    Document,
    Unreadable,
    check_size,
)

_IMPORT_ROOT = Path(__file__).parents[3]


class Reader:
    """Use as `async with`. One child reads file after file, and is replaced if a file ends it."""

    def __init__(self, *, seconds: float = MAX_SECONDS, memory: int = MAX_MEMORY_BYTES) -> None:
        self._seconds = seconds
        self._memory = memory
        self._child: asyncio.subprocess.Process | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._stop()

    async def read(self, name: str, data: bytes) -> Document:
        check_size(len(data))
        child = self._child = self._child or await self._start()
        try:
            async with asyncio.timeout(self._seconds):
                line = await _exchange(child, name, data)
        except TimeoutError as error:
            await self._stop()
            raise Unreadable(
                f"took more than {self._seconds:g} seconds to read. Send the part that matters."
            ) from error
        if not line.endswith(b"\n"):
            await self._stop()
            raise Unreadable(
                f"is damaged, or needs more than {self._memory >> 20} MB of memory to read. "
                "Save it again, or send the part that matters."
            )
        return await asyncio.to_thread(_document, line)

    async def _start(self) -> asyncio.subprocess.Process:
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "crews.tools.documents.reader"),
            *(str(self._memory), str(self._seconds)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            # The child parses strangers' files, so it inherits none of the gateway's secrets.
            env={"PYTHONPATH": str(_IMPORT_ROOT)},
            limit=2 * MAX_FILE_BYTES,
        )

    async def _stop(self) -> None:
        child, self._child = self._child, None
        if child:
            with suppress(ProcessLookupError):
                child.kill()
            await child.communicate()


async def _exchange(child: asyncio.subprocess.Process, name: str, data: bytes) -> bytes:
    assert child.stdin and child.stdout
    with suppress(ConnectionError):
        child.stdin.write(json.dumps({"name": name, "size": len(data)}).encode() + b"\n")
        child.stdin.write(data)
        await child.stdin.drain()
    return await child.stdout.readline()


def _document(line: bytes) -> Document:
    answer = json.loads(line)
    if "unreadable" in answer:
        raise Unreadable(answer["unreadable"])
    return Document(
        kind=answer["kind"],
        text=answer["text"],
        notes=tuple(answer["notes"]),
        images=tuple(
            File(name, media_type, base64.b64decode(data))
            for name, media_type, data in answer["images"]
        ),
    )


def _serve(memory: int, seconds: float) -> None:
    """The child. In: a JSON line and a file's bytes. Out: a JSON line."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # macOS refuses a limit on the address space.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    # A library that prints must not garble an answer.
    sys.stdout = sys.stderr
    while line := requests.readline():
        request = json.loads(line)
        # The gateway keeps the time. This ends a parser that outlives a killed gateway.
        signal.alarm(int(seconds) + 5)
        answer = _answer(request["name"], requests.read(request["size"]))
        signal.alarm(0)
        answers.write(json.dumps(answer, ensure_ascii=False).encode(errors="replace") + b"\n")
        answers.flush()


def _answer(name: str, data: bytes) -> Json:
    from crews.tools.documents.parsing import parse

    try:
        document = parse(name, data)
    except Unreadable as error:
        return {"unreadable": str(error)}
    return {
        "kind": document.kind,
        "text": document.text,
        "notes": document.notes,
        "images": [
            (image.name, image.media_type, base64.b64encode(image.data).decode())
            for image in document.images
        ],
    }


if __name__ == "__main__":
    _serve(int(sys.argv[1]), float(sys.argv[2]))
