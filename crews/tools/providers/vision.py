"""`vision_analyze`: a question about an image, for Gemini or an OpenAI-compatible model."""

import base64
import hashlib
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from core.base.codec import Json
from core.base.files import File
from core.contracts.models import Usage
from core.contracts.tools import Tool, ToolContext, ToolFailed
from crews.tools.media import format_of
from crews.tools.providers import client
from crews.tools.providers.client import GEMINI, OPENAI, Endpoint, count, find_endpoint, pick
from crews.tools.schemas import STRING, arguments_of, object_of

# In base64 this stays below the 20 MB that Gemini accepts in one request.
MAX_IMAGE_MB = 14
SECONDS = 120
_READS = {OPENAI: ("png", "jpg", "webp", "gif"), "gemini": ("png", "jpg", "webp", "heic", "heif")}
_DESCRIBE = "Describe this image, and write out all text in it exactly."
_NO_VISION_MODEL = (
    "No vision model is set up. Set GEMINI_API_KEY, or COUNTERSIGN_VISION_URL and "
    "COUNTERSIGN_VISION_MODEL for an OpenAI-compatible server."
)


def vision_analyze(env: Mapping[str, str]) -> Tool:
    endpoint = find_endpoint(env, "VISION", GEMINI)

    async def run(context: ToolContext, arguments: Json) -> Json:
        if endpoint is None:
            raise ToolFailed(_NO_VISION_MODEL)
        image = _checked(await context.file(arguments["file"]), endpoint)
        request = {
            "model": endpoint.model,
            "question": arguments.get("question") or _DESCRIBE,
            "image": {"name": image.name, "sha256": hashlib.sha256(image.data).hexdigest()},
        }
        look = _ask_compatible if endpoint.provider == OPENAI else _ask_gemini
        text, cut_off = await look(context, endpoint, request, image)
        return {"text": text} | ({"note": "The answer was cut off."} if cut_off else {})

    return Tool(
        name="vision_analyze",
        description=(
            "Answer a question about an image of this mission, such as an attachment or a "
            f"screenshot, or read its text. Up to {MAX_IMAGE_MB} MiB."
        ),
        arguments=arguments_of(
            file={"type": "string", "minLength": 1, "description": "The file's name."},
            question={"type": "string", "maxLength": 8000},
            optional=["question"],
        ),
        result=object_of(text=STRING, note=STRING, optional=["note"]),
        run=run,
        repeatable=True,
        timeout=SECONDS + 10,
        unavailable=endpoint.fault if endpoint else _NO_VISION_MODEL,
    )


def _checked(file: File, endpoint: Endpoint) -> File:
    if len(file.data) > MAX_IMAGE_MB << 20:
        raise ToolFailed(f"{file.name} is larger than {MAX_IMAGE_MB} MiB. Send a smaller copy.")
    found, readable = format_of(file.data, "image"), _READS[endpoint.provider]
    if found is None or found.suffix not in readable:
        raise ToolFailed(
            f"{file.name} is not an image that {endpoint.model} reads. "
            f"Send it as one of: {', '.join(readable).upper()}."
        )
    return File(file.name, found.media_type, file.data)


async def _ask_compatible(
    context: ToolContext, endpoint: Endpoint, request: Json, image: File
) -> tuple[str, bool]:
    def body(masked: Json) -> Json:
        url = f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"
        content = [
            {"type": "text", "text": masked["question"]},
            {"type": "image_url", "image_url": {"url": url}},
        ]
        return {"model": endpoint.model, "messages": [{"role": "user", "content": content}]}

    path = "/chat/completions"
    reply = await client.ask(
        context, endpoint, path, request, seconds=SECONDS, body=body, usage=_chat_usage
    )
    answer = await client.parse(reply)
    message, ending = (pick(answer, "choices", 0, key) for key in ("message", "finish_reason"))
    content = pick(message, "content")
    text = content if isinstance(content, str) else _joined(content)
    text = re.sub(r"^\s*<think>.*?(</think>|$)", "", text, flags=re.DOTALL).strip()
    if text:
        return text, ending == "length"
    if reason := pick(message, "refusal") or (ending == "content_filter" and ending):
        raise _declined(endpoint, image, reason)
    raise client.unusable(endpoint, "text", answer)


async def _ask_gemini(
    context: ToolContext, endpoint: Endpoint, request: Json, image: File
) -> tuple[str, bool]:
    def body(masked: Json) -> Json:
        inline = {"mimeType": image.media_type, "data": base64.b64encode(image.data).decode()}
        parts = [{"inlineData": inline}, {"text": masked["question"]}]
        return {"contents": [{"role": "user", "parts": parts}]}

    model = quote(endpoint.model.removeprefix("models/"), safe="")
    path = f"/v1beta/models/{model}:generateContent"
    reply = await client.ask(
        context, endpoint, path, request, seconds=SECONDS, body=body, usage=_gemini_usage
    )
    answer = await client.parse(reply)
    ending = pick(answer, "candidates", 0, "finishReason")
    if text := _joined(pick(answer, "candidates", 0, "content", "parts")).strip():
        return text, ending not in ("STOP", None)
    if reason := pick(answer, "promptFeedback", "blockReason") or (ending != "STOP" and ending):
        raise _declined(endpoint, image, reason)
    raise client.unusable(endpoint, "text", answer)


def _joined(parts: Any) -> str:
    spoken = [p for p in parts if not pick(p, "thought")] if isinstance(parts, list) else []
    return "".join(text for part in spoken if isinstance(text := pick(part, "text"), str))


def _declined(endpoint: Endpoint, image: File, reason: object) -> ToolFailed:
    return ToolFailed(
        f"{endpoint.model} gave no answer about {image.name} ({str(reason)[:300]}). "
        "Ask differently, or have a person look at it."
    )


def _chat_usage(answer: Any) -> Usage | None:
    if not (usage := pick(answer, "usage")):
        return None
    return Usage(
        input_tokens=count(usage, "prompt_tokens"),
        output_tokens=count(usage, "completion_tokens"),
        cache_read_tokens=count(usage, "prompt_tokens_details", "cached_tokens"),
    )


def _gemini_usage(answer: Any) -> Usage | None:
    if not (usage := pick(answer, "usageMetadata")):
        return None
    return Usage(
        input_tokens=count(usage, "promptTokenCount"),
        # Thinking is billed as output, but counted apart.
        output_tokens=count(usage, "candidatesTokenCount") + count(usage, "thoughtsTokenCount"),
        cache_read_tokens=count(usage, "cachedContentTokenCount"),
    )
