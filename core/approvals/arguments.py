"""A tool's arguments as labelled fields. No key or value can pose as another field."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from core.base.codec import Json
from core.base.i18n import tr
from core.base.screening import show_invisible
from core.contracts.cards import Block, Fields, Styled, Text, Verbatim

Path = tuple[str | int, ...]

LOOKS_LABELLED = re.compile(r"^[^:\n]{1,200}:(?!\S)", re.MULTILINE)
_PLAIN_KEY = re.compile(r"[^\W\d_][^\W_]*+(?:[_-][^\W_]++)*+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])[A-Z](?=[a-z])")
_NUMBER = re.compile(r"-?\d[\d.e+-]*")
_LONGEST_IN_A_LINE = 120
_MARGIN = "│"


@dataclass(frozen=True)
class Argument:
    path: Path
    label: str
    value: Any
    """Never a list or an object with anything in it."""
    schema: Json

    @property
    def shown(self) -> str:
        """What is no text stands in brackets, and text that could be mistaken stands in quotes."""
        match self.value:
            case None:
                return tr("(not set)")
            case bool():
                return tr("(yes)") if self.value else tr("(no)")
            case int() | float():
                return json.dumps(self.value)
            case list():
                return tr("(empty list)")
            case dict():
                return tr("(no details)")
            case "":
                return tr("(empty)")
        text = show_invisible(self.value)
        like_a_number = _NUMBER.fullmatch(text) and self.schema.get("type") != "string"
        like_ours = text[0] + text[-1] in ("()", "“”")
        return f"“{text}”" if like_a_number or like_ours or text != text.strip() else text


def flattened(arguments: Json, schema: Json | None) -> list[Argument]:
    return list(_inside(arguments, (), "", schema or {}, schema or {}))


def _inside(value: Any, path: Path, label: str, schema: Json, root: Json) -> Iterator[Argument]:
    parts: list[tuple[str | int, str, Any]]
    if isinstance(value, dict):
        known = schema.get("properties", {})
        parts = [(key, name, known.get(key)) for key, name in _labels(list(value)).items()]
    else:
        parts = [(at, str(at + 1), schema.get("items")) for at in range(len(value))]
    for key, name, given in parts:
        place = (*path, key), f"{label} › {name}" if label else name
        if isinstance(value[key], dict | list) and value[key]:
            yield from _inside(value[key], *place, _resolved(given, root), root)
        else:
            yield Argument(*place, value[key], _resolved(given, root))


def _resolved(schema: Any, root: Json) -> Json:
    """Follows the two forms that type hints lead to. Of any other, nothing is known."""
    if not isinstance(schema, dict):
        return {}
    options = [one for one in schema.get("anyOf", [schema]) if one != {"type": "null"}]
    if len(options) != 1 or not isinstance(options[0], dict):
        return {}
    name = str(options[0].get("$ref", "")).removeprefix("#/$defs/")
    found = root.get("$defs", {}).get(name) if name else options[0]
    return found if isinstance(found, dict) else {}


def with_defaults(arguments: Json, schema: Json) -> Json:
    def filled(value: Any, part: Json) -> Any:
        if isinstance(value, list):
            return [filled(item, _resolved(part.get("items"), schema)) for item in value]
        if not isinstance(value, dict):
            return value
        known = {k: one for k, one in part.get("properties", {}).items() if isinstance(one, dict)}
        defaults = {key: one["default"] for key, one in known.items() if "default" in one}
        return defaults | {k: filled(v, _resolved(known.get(k), schema)) for k, v in value.items()}

    return dict(filled(arguments, schema))


def _labels(keys: list[str]) -> dict[str, str]:
    """A key stays exact, in quotes, if it is no plain name or would read like its neighbour."""
    words = {key: in_words(key) for key in keys}
    uses = Counter(label.casefold() for label in words.values())
    return {
        key: label if _PLAIN_KEY.fullmatch(key) and uses[label.casefold()] == 1 else _quoted(key)
        for key, label in words.items()
    }


def in_words(name: str) -> str:
    """Both order_id and orderId become “Order id”."""
    spaced = _CAMEL_HUMP.sub(lambda hump: f" {hump[0].lower()}", name).replace("_", " ")
    return show_invisible(spaced[:1].upper() + spaced[1:])


def _quoted(key: str) -> str:
    spelled = re.sub("[\n\t:›“”]", lambda found: f"⟦U+{ord(found[0]):04X}⟧", show_invisible(key))
    return f"“{spelled}”"


def argument_blocks(arguments: Json, schema: Json | None) -> list[Block]:
    return labelled_blocks((one.label, one.shown) for one in flattened(arguments, schema))


def labelled_blocks(values: Iterable[tuple[str, str]]) -> list[Block]:
    blocks: list[Block] = []
    pairs: list[tuple[str, str]] = []
    for label, text in values:
        # A run of spaces could push the rest of a value to where a new line seems to begin.
        if len(text) <= _LONGEST_IN_A_LINE and not re.search(r"[\n\t]|\s\s", text):
            pairs.append((label, text))
            continue
        blocks += [Fields(tuple(pairs))] if pairs else []
        blocks += [Text((Styled(f"{label}:", "bold"),)), Verbatim(_set_apart(text))]
        pairs = []
    return [*blocks, Fields(tuple(pairs))] if pairs else blocks


def _set_apart(text: str) -> str:
    """A notification, a screen reader and a pipe all lose the bar beside a quotation."""
    if LOOKS_LABELLED.search(text) or text.startswith(_MARGIN):
        return "\n".join(f"{_MARGIN} {line}" for line in text.split("\n"))
    return text
