"""Tools for a model without tool calling: described in the prompt, asked for in JSON."""

import json
import secrets
from dataclasses import replace

from core.contracts.models import ModelRequest, ModelTurn, ToolRequest, ToolTurn, Turn, UserTurn
from core.models.parsing import UnusableAnswer, read_answer

_INSTRUCTIONS = (
    "You can use the tools listed below. To use some, answer with only this JSON object, and you "
    'will be given their results: {"tool_calls": [{"name": "TOOL", "arguments": {}}]}\n'
    "When you need no more tools, give your final answer instead."
)
_CALLS = {
    "type": "object",
    "required": ["tool_calls"],
    "properties": {
        "tool_calls": {
            "type": "array",
            "items": {"type": "object", "required": ["name"]},
        }
    },
}


def in_words(request: ModelRequest) -> ModelRequest:
    """The same conversation with nothing in it but text."""
    system = request.system
    if request.tools:
        offers = [
            f"- {tool.name}: {tool.description} Arguments: {json.dumps(dict(tool.arguments))}"
            for tool in request.tools
        ]
        system = "\n".join([_INSTRUCTIONS, *offers, "", system])
    return replace(request, system=system, turns=tuple(map(_as_text, request.turns)), tools=())


def with_tool_requests(turn: ModelTurn) -> ModelTurn:
    """Unchanged unless its text asks for tools."""
    try:
        calls = read_answer(turn.text, _CALLS).value["tool_calls"]
    except UnusableAnswer:
        return turn
    requests = []
    for call in calls:
        arguments = call.get("arguments") or {}
        written = arguments if isinstance(arguments, str) else json.dumps(arguments)
        call_id = f"call_{secrets.token_hex(6)}"
        requests.append(ToolRequest(id=call_id, name=str(call["name"]), arguments=written))
    return ModelTurn(text="", tool_requests=tuple(requests), model=turn.model) if calls else turn


def _as_text(turn: Turn) -> Turn:
    if isinstance(turn, ToolTurn):
        outcome = "failed" if turn.failed else "gave this result"
        return UserTurn(f"The tool {turn.request.name} {outcome}:\n{turn.text}")
    if isinstance(turn, ModelTurn) and turn.tool_requests:
        calls = ", ".join(
            f'{{"name": {json.dumps(request.name)}, "arguments": {request.arguments}}}'
            for request in turn.tool_requests
        )
        return ModelTurn(text=f'{{"tool_calls": [{calls}]}}')
    return turn
