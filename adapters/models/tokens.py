"""Token counts guessed from lengths, for servers that report none or silently drop some."""

import json

from core.models.contract import ModelRequest, ModelTurn, Usage

_CHARACTERS_PER_TOKEN = 4
_LONG_PROMPT = 3000
# Ollama keeps either the whole window or half of it, give or take a few tokens.
_WINDOWS = [2**power for power in range(10, 18)]
# The guess can be a half too high for text that tokenises well.
_SHORTFALL = 1.7


def prompt_tokens(request: ModelRequest) -> int:
    offers = [tool.description + json.dumps(dict(tool.arguments)) for tool in request.tools]
    return sum(map(_tokens, [request.system, *offers, *(turn.text for turn in request.turns)]))


def estimated_usage(request: ModelRequest, turn: ModelTurn) -> Usage:
    written = [turn.text, *(call.name + call.arguments for call in turn.tool_requests)]
    return Usage(
        input_tokens=prompt_tokens(request),
        output_tokens=sum(map(_tokens, written)),
        estimated=True,
    )


def looks_truncated(expected: int, reported: int) -> bool:
    """A small count alone proves nothing: some servers report a constant."""
    fills_a_window = any(abs(reported - window) <= window // 64 for window in _WINDOWS)
    return fills_a_window and expected > max(_LONG_PROMPT, reported * _SHORTFALL)


def _tokens(text: str) -> int:
    return -(-len(" ".join(text.split())) // _CHARACTERS_PER_TOKEN)
