"""The process that `Reader` starts. In: a JSON line and a file's bytes. Out: a JSON line."""

import base64
import json
import resource
import signal
import sys
from contextlib import suppress

from core.base.codec import Json
from crews.tools.documents.document import Unreadable
from crews.tools.documents.parsing import parse


def serve(memory: int, seconds: float) -> None:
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
    serve(int(sys.argv[1]), float(sys.argv[2]))
