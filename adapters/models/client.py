"""One model on one server: a single bounded attempt, and what the server has refused so far."""

import asyncio
import json
import logging
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from typing import Any

from adapters.models import json_tools
from adapters.models.apis import dialect_for
from adapters.models.connection import Connection, Response, as_json
from adapters.models.dialect import Completion
from adapters.models.discovery import Discovery, Report
from adapters.models.errors import CONTEXT_REMEDY, TRY_LATER, ErrorReply, as_error, find_error_reply
from adapters.models.patience import Patience
from adapters.models.prices import configured_cost, published_cost
from adapters.models.prompt_size import estimated_usage, looks_truncated, most_tokens, prompt_tokens
from adapters.models.settings import Endpoint, Price
from adapters.models.streams import Arriving, assemble
from adapters.models.tool_offers import ToolOffers
from adapters.models.written_calls import has_call_markup
from core.base.codec import Json
from core.base.i18n import tr
from core.base.masking import Masker
from core.contracts.models import (
    BadAnswer,
    ModelAnswer,
    ModelBusy,
    ModelError,
    ModelRefused,
    ModelRequest,
    ModelTurn,
    Profile,
    RequestAdjusted,
    TextSoFar,
    ToolTurn,
    Usage,
)
from core.models.event_stream import is_event_stream, texts_in_stream
from core.models.parsing import without_thinking

log = logging.getLogger(__name__)

_UNSUPPORTED = r"support|unrecognized|unknown|not allowed|not permitted|not enabled|requires"
_ABOUT_TOOLS = r"\btools\b|tool.(?:use|choice|calling)\b|function.calling"
_ABOUT_STREAM = r"\bstream(?:ing|_options)?\b|include_usage"
_NO_STREAM = r"with stream|stream\w* (?:is )?(?:not implemented|disabled)"

SMALL_BELOW = 5_000_000_000
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class ServedModel:
    def __init__(
        self, endpoint: Endpoint, price: Price | None, patience: Patience | None = None
    ) -> None:
        self.endpoint = endpoint
        self.name = endpoint.model
        self.max_output_tokens = endpoint.options.max_output_tokens
        self._price = price
        self._dialect = dialect_for(endpoint)
        self._connection = Connection(endpoint, self._dialect.headers, patience or Patience())
        self._discovery = Discovery(endpoint, self._connection.ask)
        self._offers = ToolOffers(endpoint)
        self._native_tools = endpoint.options.tools == "native"
        self._streams = True
        self._takes_temperature = True

    @property
    def report(self) -> Report:
        return self._discovery.report

    @property
    def has_native_tools(self) -> bool:
        return self._native_tools

    async def profile(self) -> Profile:
        await self._discovery.refresh()
        most = self.endpoint.options.context_tokens
        return Profile(context_tokens=min(self.report.window or most, most), small=self._small)

    @property
    def _small(self) -> bool:
        chosen = self.endpoint.options.small
        return 0 < self.report.parameters < SMALL_BELOW if chosen is None else chosen

    @property
    def _is_slow(self) -> bool:
        """Then its answers are streamed, to tell one that is under way from one that is stuck."""
        unset = "timeout" not in self.endpoint.options.model_fields_set
        return unset and (self.report.self_hosted or self._small)

    def prepare(self, request: ModelRequest) -> bytes:
        # Some servers refuse earlier tool calls in a request that offers no tools.
        withdrawn = not request.tools and any(isinstance(turn, ToolTurn) for turn in request.turns)
        if withdrawn or request.must_call or not self._native_tools:
            request = json_tools.in_words(request)
        constrained = bool(request.schema) and not request.tools
        request = replace(request, stream=(request.stream or self._is_slow) and self._streams)
        body = self._dialect.body(self._offers.fitted(request), constrained=constrained)
        if request.temperature is not None and self._takes_temperature:
            body["temperature"] = request.temperature
        if self._small and "max_output_tokens" not in self.endpoint.options.model_fields_set:
            # A small model can repeat itself until its window is full.
            most = max(self.report.window // 4, 2048)
            body |= {name: min(body[name], most) for name in _OUTPUT_LIMITS if name in body}
        return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")

    async def send(
        self, request: ModelRequest, body: bytes, follow: Callable[[TextSoFar], None] | None = None
    ) -> ModelAnswer:
        self._refuse_if_cut(request)
        request = replace(request, stream=request.stream or self._is_slow)
        arriving = Arriving(self._dialect.text_in) if request.stream else None
        if arriving and follow:
            follow(arriving.text)
        try:
            response = await self._connection.post(
                self._dialect.path(body), body, arriving, patient=self._is_slow
            )
        except ModelError as error:
            if arriving and is_event_stream(raw := bytes(arriving.received)):
                error.raw = raw
                error.usage = await asyncio.to_thread(self._used_so_far, request, raw)
            raise
        if response.status == 200 and await self._discovery.complete():
            self._refuse_if_cut(request)
        return await asyncio.to_thread(self._answer, request, body, response)

    def _refuse_if_cut(self, request: ModelRequest) -> None:
        if self.report.cuts_prompts and 0 < self.report.window < (sent := most_tokens(request)):
            self._discovery.expire()
            cause = tr(
                "the model server would cut a prompt of about {sent:,} tokens to its window of "
                "{window:,}",
                sent=round(sent, -2),
                window=self.report.window,
            )
            raise ModelRefused(cause, remedy=CONTEXT_REMEDY)

    def price(self, usage: Usage) -> Decimal | None:
        if self._price is not None:
            return configured_cost(self._price, usage)
        return published_cost(self.endpoint.url, self.name, usage)

    async def close(self) -> None:
        await self._connection.close()

    def _answer(self, request: ModelRequest, body: bytes, response: Response) -> ModelAnswer:
        raw = response.body
        streamed = request.stream and response.status == 200 and is_event_stream(raw)
        document = self._assembled(request, raw) if streamed else as_json(raw)
        if reply := find_error_reply(response.status, document, raw):
            # Some servers quote the key that they refuse.
            mask = Masker([self.endpoint.key]).mask
            reply = replace(reply, reason=mask(reply.reason))
            error = self._adjustment(reply, json.loads(body), request.name)
            error = error or as_error(reply, self.endpoint, response.wait)
            error.raw = mask(raw.decode(errors="replace")).encode()
            error.usage = self._used_so_far(request, raw) if streamed else None
            raise error
        completion = self._dialect.read(document, body) if isinstance(document, dict) else None
        if completion is None:
            raise ModelBusy(
                tr("the model server's reply held no answer"),
                remedy=tr(
                    "If this goes on, an admin can check {setting}.",
                    setting=self.endpoint.url_setting,
                ),
                raw=raw,
            )
        turn = self._offers.restored(completion.turn)
        usage = completion.usage or estimated_usage(request, turn)
        if request.tools and not turn.tool_requests:
            turn = json_tools.with_tool_requests(turn, request.tools)
        if error := self._answer_error(request, completion, raw) or self._unread_call(
            request, turn
        ):
            error.raw, error.usage = raw, usage
            raise error
        return ModelAnswer(turn=turn, usage=usage, raw=raw)

    def _unread_call(self, request: ModelRequest, turn: ModelTurn) -> ModelError | None:
        if turn.tool_requests or not has_call_markup(turn.text, request.tools):
            return None
        cause = tr("the model wrote a tool call that its server did not read")
        if not self._native_tools:
            return BadAnswer(cause, remedy=tr("Try again, or ask an admin for another model."))
        self._native_tools = False
        log.warning(
            "%s writes tool calls as text, so tools are described in its prompt until a restart. "
            "Set %s.tools to json to keep that.",
            self.name,
            self.endpoint.section,
        )
        return RequestAdjusted(cause)

    def _assembled(self, request: ModelRequest, raw: bytes) -> Any:
        whole = assemble(self._dialect, raw)
        if not whole.finished:
            raise ModelBusy(
                tr("the model server broke off its answer"),
                remedy=TRY_LATER,
                raw=raw,
                usage=self._used_so_far(request, raw),
            )
        if whole.document:
            return as_json(whole.document)
        self._streams = False
        usage = self._used_so_far(request, raw)
        raise RequestAdjusted("the model server's stream could not be read", raw=raw, usage=usage)

    def _used_so_far(self, request: ModelRequest, raw: bytes) -> Usage | None:
        """What a stream held before it failed is billed, but its counts come only at the end."""
        written = "".join(texts_in_stream(raw).values())
        return estimated_usage(request, ModelTurn(text=written)) if written else None

    def _adjustment(self, reply: ErrorReply, sent: Json, step: str) -> ModelError | None:
        if known := self._dialect.recognise(reply, sent):
            return RequestAdjusted(f"the model server does not take {known} {reply.in_brackets}")
        about_the_request = reply.status in (400, 422) or (
            reply.status in (404, 500, 501)
            and reply.mentions(f"{_UNSUPPORTED}|validation error|schema conversion|{_NO_STREAM}")
        )
        if not about_the_request or reply.mentions("json_validate_failed|tool_use_failed"):
            return None
        part: str | None
        if tool := self._offers.adjust(reply, sent):
            part = tool
        elif "stream" in sent and reply.mentions(_ABOUT_STREAM):
            # Also if only `stream_options` is refused: a stream would then come without its cost.
            self._streams = False
            part = "streaming"
        elif "temperature" in sent and reply.mentions("temperature"):
            self._takes_temperature = False
            part = "temperature"
        elif "tools" in sent and reply.mentions(_ABOUT_TOOLS) and reply.mentions(_UNSUPPORTED):
            self._native_tools = False
            part = "native tools"
            log.warning(
                "%s does not take tools %s, so they are described in the prompt until a restart.",
                self.name,
                reply.in_brackets,
            )
        else:
            part = self._dialect.adjust(reply, sent, step)
        if part is None:
            return None
        return RequestAdjusted(f"the model server does not take {part} {reply.in_brackets}")

    def _answer_error(
        self, request: ModelRequest, completion: Completion, raw: bytes
    ) -> ModelError | None:
        turn, usage = completion.turn, completion.usage
        expected = prompt_tokens(request)
        # A proxy in front of Ollama may hide its window, but passes on its fingerprint.
        report = replace(
            self.report, cuts_prompts=self.report.cuts_prompts or b'"fp_ollama"' in raw
        )
        if usage and looks_truncated(expected, usage.input_tokens, report):
            self._discovery.expire()
            return ModelRefused(
                tr(
                    "the model server read only {read:,} tokens of a prompt of about {sent:,}",
                    read=usage.input_tokens,
                    sent=round(expected, -2),
                ),
                remedy=CONTEXT_REMEDY,
            )
        if completion.ending == "declined":
            reason = " ".join(turn.text.split())[:200]
            return ModelRefused(
                tr("the model declined to answer") + (f" ({reason})" if reason else ""),
                remedy=tr("Reword the request, or ask an admin for another model."),
            )
        if completion.ending == "cut off":
            return BadAnswer(
                tr("the model's answer was cut off at its length limit"),
                remedy=tr(
                    "An admin can raise {setting} or the server's context, or lower {other}.",
                    setting=f"{self.endpoint.section}.max_output_tokens",
                    other=f"{self.endpoint.section}.reasoning_effort",
                ),
            )
        if completion.given_up:
            return RequestAdjusted(f"with {completion.given_up} the model gave only reasoning")
        if not turn.tool_requests and not without_thinking(turn.text).strip():
            return BadAnswer(
                tr("the model's answer was empty"),
                remedy=tr("Try again, or ask an admin for another model."),
            )
        return None
