"""The parts that every prompt shares: quoted material, and the form of the answer."""

import json
import re
from collections.abc import Mapping
from typing import Any

LONGEST_MATERIAL = 60_000


def material(source: str, content: Any) -> str:
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    if len(text) > LONGEST_MATERIAL:
        left_out = len(text) - LONGEST_MATERIAL
        text = f"{text[:LONGEST_MATERIAL]}\n[cut here: {left_out:,} more characters were not shown]"
    text = re.sub(r"<(?=\s*/?\s*material)", "&lt;", text, flags=re.IGNORECASE)
    label = re.sub(r'["<>\s]+', " ", source)[:200]
    return f'<material source="{label}">\n{text}\n</material>'


def answer_format(name: str, schema: Mapping[str, Any]) -> str:
    spelled = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    return (
        f'This step is named "{name}". Give your final answer as one JSON object, with nothing '
        f"around it, that fits this schema: {spelled}"
    )
