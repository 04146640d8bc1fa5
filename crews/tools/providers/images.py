"""`image_generate`: a picture from an OpenAI-compatible images API."""

import asyncio
import base64
from collections.abc import Mapping
from typing import Any

from core.base.codec import Json
from core.contracts.models import Usage
from core.contracts.tools import Tool, ToolContext, ToolFailed
from crews.tools.providers.endpoints import compatible
from crews.tools.providers.exchange import ask, count, parse, pick, unusable
from crews.tools.providers.media import POSTED_FILE, format_of, post_file
from crews.tools.schemas import (
    arguments_of,
    text_up_to,
)

MAX_PROMPT = 32_000
SECONDS = 240
_SET_UP = (
    "No image model is set up. Set COUNTERSIGN_IMAGE_URL and COUNTERSIGN_IMAGE_MODEL, and "
    "COUNTERSIGN_IMAGE_KEY if the server needs one."
)


def image_generate(env: Mapping[str, str]) -> Tool:
    endpoint = compatible(env, "IMAGE")

    async def run(context: ToolContext, arguments: Json) -> Json:
        if endpoint is None:
            raise ToolFailed(_SET_UP)
        request = {"model": endpoint.model, "prompt": arguments["prompt"]}
        # GPT Image models refuse this parameter. Others answer with a link without it.
        if "gpt-image" not in endpoint.model:
            request["response_format"] = "b64_json"
        path = "/images/generations"
        answer = await parse(
            await ask(context, endpoint, path, request, seconds=SECONDS, usage=_usage)
        )
        data = await asyncio.to_thread(_decoded, pick(answer, "data", 0, "b64_json"))
        if found := format_of(data, "image"):
            return await post_file(context, "image", found, data)
        if pick(answer, "data", 0, "url"):
            raise ToolFailed(
                f"{endpoint.model} sent a link instead of the image, and such links are not "
                "followed. Use a server that can answer with b64_json."
            )
        raise unusable(endpoint, "image", answer)

    return Tool(
        name="image_generate",
        description="Make one image from a description, and post it in the thread.",
        arguments=arguments_of(prompt=text_up_to(MAX_PROMPT)),
        result=POSTED_FILE,
        run=run,
        repeatable=True,
        timeout=SECONDS + 10,
        unavailable=endpoint.fault if endpoint else _SET_UP,
    )


def _decoded(encoded: Any) -> bytes:
    try:
        return base64.b64decode(encoded)
    except (TypeError, ValueError):
        return b""


def _usage(answer: Any) -> Usage | None:
    if not (usage := pick(answer, "usage")):
        return None
    return Usage(
        input_tokens=count(usage, "input_tokens"), output_tokens=count(usage, "output_tokens")
    )
