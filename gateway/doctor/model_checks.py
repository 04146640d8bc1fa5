"""One small call to each model, to see whether it can follow a schema."""

import asyncio
import json
from collections.abc import Mapping

from adapters.models.client import ServedModel
from adapters.models.endpoints import Endpoint, read_endpoints
from adapters.models.settings import DEFAULT, ModelsSettings
from core.base.errors import BadSetting
from core.base.wording import sentence
from core.contracts.checks import Finding, Verdict, explained
from core.contracts.models import (
    BadAnswer,
    ModelBusy,
    ModelError,
    ModelRequest,
    RequestAdjusted,
    UserTurn,
)
from core.models.calls import ATTEMPTS
from core.models.parsing import UnusableAnswer, read_answer

_SCHEMA = {
    "type": "object",
    "properties": {
        "item": {"type": "string"},
        "quantity": {"type": "integer"},
        "urgency": {"type": "string", "enum": ["low", "high"]},
    },
    "required": ["item", "quantity", "urgency"],
    "additionalProperties": False,
}
_REQUEST = ModelRequest(
    name="checkup",
    system=f"Answer with one JSON object that fits this JSON Schema: {json.dumps(_SCHEMA)}",
    turns=(UserTurn("Take down this order: three inner tubes, needed today."),),
    schema=_SCHEMA,
)
# A local server may have to load the model first.
_SECONDS = 120


async def check_models(env: Mapping[str, str], settings: ModelsSettings) -> list[Finding]:
    try:
        endpoints = read_endpoints(env, settings)
    except BadSetting as error:
        return [explained("model", error)]
    if not endpoints:
        off = "No model is set up, so the offline responder serves."
        return [Finding("model", Verdict.OFF, off, "`countersign setup` connects one.")]
    trials = (
        _try("model" if name == DEFAULT else f"model.{name}", endpoint)
        for name, endpoint in endpoints.items()
    )
    return list(await asyncio.gather(*trials))


async def _try(id: str, endpoint: Endpoint) -> Finding:
    model, which = ServedModel(endpoint, None), f"{endpoint.model} at {endpoint.url}"
    try:
        async with asyncio.timeout(_SECONDS):
            try:
                await _ask(model)
            except (UnusableAnswer, BadAnswer):
                # A mission would give the model another chance too.
                await _ask(model)
    except UnusableAnswer:
        problem = f"{which} answers, but twice did not follow a simple schema."
        remedy = f"Set {endpoint.model_setting} to a more capable model."
    except TimeoutError:
        problem = f"{which} gave no answer in {_SECONDS} seconds."
        remedy = "Check the server, or choose a smaller model."
    except ModelError as error:
        problem, remedy = sentence(f"{which}: {error}"), _remedy(error, endpoint)
    else:
        return Finding(id, Verdict.OK, f"{which} follows a schema.")
    finally:
        await model.close()
    return Finding(id, Verdict.FAILED, problem, remedy)


async def _ask(model: ServedModel) -> None:
    adjustments = 0
    while True:
        try:
            answer = await model.send(_REQUEST, model.prepare(_REQUEST))
        except RequestAdjusted:
            adjustments += 1
            if adjustments == ATTEMPTS[RequestAdjusted]:
                raise
        else:
            read_answer(answer.turn.text, _SCHEMA)
            return


def _remedy(error: ModelError, endpoint: Endpoint) -> str:
    if isinstance(error, ModelBusy):
        return f"Check {endpoint.url_setting} and that the server is up, then try again."
    # The remedies are worded for a chat, and the one about the key would lead back here.
    if endpoint.key_setting in error.remedy:
        return f"Copy the key again from the provider, for {endpoint.key_setting}."
    remedy = error.remedy.removeprefix("An admin can ") or f"check {endpoint.model_setting}."
    return remedy[0].upper() + remedy[1:]
