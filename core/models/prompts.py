"""The parts that every prompt shares: quoted material, and the form of the answer."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

LONGEST_MATERIAL = 60_000
_SHORTEST_CUT = 500


def _as_text(content: Any) -> str:
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)


def fair_length(contents: Iterable[Any], room: int) -> int:
    """The length to cut each to so that all fit. What a short one leaves goes to the others."""
    sizes = sorted(len(_as_text(content)) for content in contents)
    for at, size in enumerate(sizes):
        if size > (share := room // (len(sizes) - at)):
            return max(min(share, LONGEST_MATERIAL), _SHORTEST_CUT)
        room -= size
    return LONGEST_MATERIAL


def material(source: str, content: Any, longest: int = LONGEST_MATERIAL) -> str:
    text = _as_text(content)
    if len(text) > longest:
        left_out = len(text) - longest
        text = f"{text[:longest]}\n[cut here: {left_out:,} more characters were not shown]"
    text = re.sub(r"<(?=\s*/?\s*material)", "&lt;", text, flags=re.IGNORECASE)
    label = re.sub(r'["<>\s]+', " ", source)[:200]
    return f'<material source="{label}">\n{text}\n</material>'


def answer_format(name: str, schema: Mapping[str, Any]) -> str:
    spelled = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    return (
        f'This step is named "{name}". Give your final answer as one JSON object, with nothing '
        f"around it, that fits this schema: {spelled}"
    )
