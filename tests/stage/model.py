"""Parked model requests, and the commands of whoever answers them."""

import asyncio
import json
import time
from dataclasses import dataclass

from tests.fakes.model import Call, Calls, Http
from tests.stage.commands import LIMIT, Mistake, argument, command, numbered
from tests.stage.prompts import as_json, readable

_REQUEST = argument("request", help="its number, such as r2")


@dataclass
class Request:
    number: str
    call: Call
    answer: asyncio.Future
    """The server cancels it when the caller hangs up."""

    @property
    def state(self):
        if self.answer.cancelled():
            return "given up by its caller"
        return "answered" if self.answer.done() else "parked"

    def __str__(self):
        return f"{self.number} · step {self.call.name or 'with no name'} · {self.state}"


class Model:
    def __init__(self, fake):
        fake.otherwise = self._park
        self.fake = fake
        self.people = None
        self._requests = []

    def _park(self, call):
        answer = asyncio.get_running_loop().create_future()
        self._requests.append(Request(f"r{len(self._requests) + 1}", call, answer))
        return answer

    def parked(self):
        return [request.number for request in self._requests if request.state == "parked"]

    @command(argument("--all", action="store_true", help="also those that are over"))
    async def requests(self, given):
        """List the parked requests: requests [--all]"""
        rows = [str(each) for each in self._requests if given.all or each.state == "parked"]
        refused = [f"Refused, as a real server would: {reason}" for reason in self.fake.refused]
        return "\n".join([*(rows or ["No request is parked."]), *refused])

    @command(LIMIT)
    async def next(self, given):
        """Wait for a parked request, and show the oldest whole: next [--limit SECONDS]"""
        deadline = time.monotonic() + given.limit
        while not self.parked():
            if time.monotonic() > deadline:
                return f"No request came in {given.limit:g} s."
            await asyncio.sleep(0.05)
        return _whole(self._find(self.parked()[0]))

    @command(_REQUEST, argument("--raw", action="store_true", help="the JSON that was sent"))
    async def show(self, given):
        """Show a request whole: show r2 [--raw]"""
        request = self._find(given.request)
        return as_json(request.call.body, 2) if given.raw else _whole(request)

    @command(_REQUEST, argument("text", nargs="+"))
    async def answer(self, given):
        """Answer with text, which is sent as it is: answer r2 'TEXT'"""
        return await self._send(given, given.text_of(" ".join(given.text)))

    @command(_REQUEST, argument("calls", nargs="+", metavar="TOOL JSON"))
    async def call(self, given):
        """Answer with tool calls: call r2 TOOL '{"name": "value"}' [TOOL JSON]..."""
        offered, calls = self._find(given.request).call.tools, []
        if len(given.calls) % 2:
            raise Mistake("Follow each tool with its arguments, as one quoted JSON object or '{}'.")
        for name, text in zip(given.calls[::2], given.calls[1::2], strict=True):
            if offered and name not in offered:
                raise Mistake(f"{name} is not on offer. Call one of {', '.join(offered)}.")
            try:
                calls.append((name, json.loads(given.text_of(text))))
            except ValueError as error:
                raise Mistake(
                    f"Mend the arguments of {name}. They are not JSON: {error}."
                ) from None
        return await self._send(given, Calls(*calls))

    @command(_REQUEST, argument("status", type=int), argument("message", nargs="*"))
    async def fail(self, given):
        """Answer with an HTTP error: fail r2 503 [MESSAGE]"""
        if not 400 <= given.status <= 599:
            raise Mistake(f"{given.status} is not an error. Give a status from 400 to 599.")
        error = {"message": " ".join(given.message) or "The request failed."}
        return await self._send(given, Http(given.status, {"error": error}))

    def _find(self, word):
        return numbered(self._requests, word, "r", "requests")

    async def _send(self, given, answer):
        request = self._find(given.request)
        if request.state != "parked":
            raise Mistake(
                f"{request.number} was {request.state}. `requests` lists the parked ones."
            )
        request.answer.set_result(answer)
        # From a shell the chats stay unseen: they are the other player's news, and no model's.
        after = self.people.outcome if given.at_prompt else self.people.settle
        return f"Answered {request.number}.\n\n{await after()}"


def _whole(request):
    return f"{request}\n\n{readable(request.call.body)}\n\n===== end of {request.number} ====="
