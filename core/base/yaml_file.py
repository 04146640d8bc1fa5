"""Loads a YAML file into a model, and says of each mistake where it is and how to mend it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from core.base.errors import BadSetting
from core.base.wording import excerpt, listing, sentence
from core.base.yaml_parser import LARGEST_FILE, BadYaml, KeyPath, Reading, spelled

M = TypeVar("M", bound=BaseModel)

MOST_MISTAKES = 30
MOST_CHOICES = 25
_WANTED = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "decimal": "a number",
    "finite": "a number",
    "string": "text",
    "path": "a path",
    "url": "a URL",
    "dict": "keys with values, as in key: value",
    "model": "keys with values, as in key: value",
    "list": "a list, as in [one, two]",
    "tuple": "a list, as in [one, two]",
    "set": "a list, as in [one, two]",
    "frozen": "a list, as in [one, two]",
}
_BOUNDS = {
    "greater_than": "must be more than {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be less than {lt}",
    "less_than_equal": "must be at most {le}",
    "too_long": "may have at most {max_length} items",
    "string_too_long": "may have at most {max_length} characters",
}


def load_model(path: Path, model: type[M], shown_as: str) -> M:
    """Raises `BadSetting`, with one line for each mistake."""
    return YamlFile(path, shown_as).load(model)


def suggestion(word: str, known: Iterable[str]) -> str:
    """The nearest valid spelling, or else all of them."""
    by_lower = {name.lower(): name for name in known}
    if nearest := get_close_matches(word.lower()[:100], by_lower, 1):
        return f"Did you mean {by_lower[nearest[0]]}?"
    if len(by_lower) > MOST_CHOICES:
        return "Check its spelling."
    return f"Use {listing(by_lower.values(), 'or')}." if by_lower else "Remove it."


class YamlFile:
    """For a caller with checks of its own: `note` each mistake, then `refuse_if_mistaken`."""

    def __init__(self, path: Path, shown_as: str) -> None:
        self._shown_as = shown_as
        self._mistakes: set[tuple[int, str]] = set()
        try:
            with path.open("rb") as file:
                self._reading = Reading(file.read(LARGEST_FILE + 1))
        except OSError as error:
            raise BadSetting(f"{shown_as} cannot be read: {error.strerror}.") from error
        except BadYaml as error:
            raise BadSetting(f"{shown_as}:{error.line}: {error}") from error
        self._data = {} if self._reading.value is None else self._reading.value

    def load(self, model: type[M]) -> M:
        while True:
            try:
                return model.model_validate(self._data)
            except ValidationError as invalid:
                errors = invalid.errors(include_url=False)
            if not sum(map(self._fill_empty_section, errors)):
                break
        places: dict[KeyPath, list[ErrorDetails]] = {}
        for error in errors:
            places.setdefault(self._place(error), []).append(error)
        for path, here in places.items():
            if problem := _problem(model, path, here, places):
                self.note(path, problem)
        raise self._refusal()

    def note(self, path: KeyPath, problem: str, *, text_line: int = 1) -> None:
        """`problem` continues a sentence that starts with the key. `text_line` counts in a text."""
        lines, blocks = self._reading.lines, self._reading.blocks
        line = next((lines[p] for n in range(len(path), 0, -1) if (p := path[:n]) in lines), 1)
        line = blocks[path] + text_line - 1 if path in blocks else line
        joint = "" if problem.startswith(":") else " "
        self._mistakes.add((line, sentence(" ".join(f"{spelled(path)}{joint}{problem}".split()))))

    def refuse_if_mistaken(self) -> None:
        if self._mistakes:
            raise self._refusal()

    def _refusal(self) -> BadSetting:
        lines = [f"{self._shown_as}:{line}: {text}" for line, text in sorted(self._mistakes)]
        if len(lines) > MOST_MISTAKES:
            lines[MOST_MISTAKES:] = [f"{self._shown_as}: and {len(lines) - MOST_MISTAKES} more."]
        return BadSetting("\n".join(lines))

    def _walk(self, location: Sequence[str | int]) -> tuple[KeyPath, Any, Any]:
        """The path, its value and that value's holder. Pydantic adds parts that no file has."""
        path: KeyPath = ()
        holder, value = None, self._data
        for part in location:
            keys = range(len(value)) if isinstance(value, list) else value
            if isinstance(keys, range | dict) and part in keys:
                path, holder, value = (*path, part), value, value[part]
        return path, value, holder

    def _place(self, error: ErrorDetails) -> KeyPath:
        if error["type"] == "missing":
            return (*self._walk(error["loc"][:-1])[0], error["loc"][-1])
        return self._walk(error["loc"])[0]

    def _fill_empty_section(self, error: ErrorDetails) -> bool:
        path, value, holder = self._walk(error["loc"])
        if value is not None or not isinstance(holder, dict):
            return False
        if error["type"] in ("dict_type", "model_type"):
            holder[path[-1]] = {}
        elif error["type"] in ("list_type", "tuple_type") or error["loc"][-1] == 0:
            holder[path[-1]] = []
        return holder[path[-1]] is not None


def _problem(
    model: type[BaseModel],
    path: KeyPath,
    errors: list[ErrorDetails],
    places: dict[KeyPath, list[ErrorDetails]],
) -> str:
    """Nothing, if this is only the echo of a mistake that is reported elsewhere."""
    error = next((e for e in errors if e["type"] == "value_error"), errors[0])
    kind, value, limits = error["type"], error["input"], error.get("ctx", {})
    if kind == "extra_forbidden":
        return f"is not a setting. {suggestion(str(path[-1]), _keys_at(model, path[:-1]))}"
    if kind == "missing":
        strays = (
            str(p[-1])
            for p, e in places.items()
            if e[0]["type"] == "extra_forbidden" and p[:-1] == path[:-1]
        )
        return "" if get_close_matches(str(path[-1]), list(strays)) else "is missing. Add it."
    if kind in ("value_error", "assertion_error") and value is not None:
        return f": {limits['error']}"
    if kind in ("literal_error", "enum") and value is not None:
        expected = " ".join(e["ctx"]["expected"] for e in errors if e["type"] == kind)
        hint = suggestion(str(value), re.findall(r"'([^']*)'", expected) or [expected])
        if "[key]" in error["loc"]:
            return f"is not a setting. {hint}"
        return f"cannot be {excerpt(str(value), 40)}. {hint}"
    if any(len(other) > len(path) and other[: len(path)] == path for other in places):
        return ""
    if value is None or (kind.endswith("too_short") and not value):
        return "is empty. Fill it in."
    if kind in _BOUNDS:
        return _BOUNDS[kind].format(**limits)
    if kind == "string_pattern_mismatch":
        return f"has a form that is not allowed. It must match {limits['pattern']}"
    wanted = dict.fromkeys(filter(None, (_WANTED.get(e["type"].split("_")[0]) for e in errors)))
    if list(wanted) == ["text"]:
        return "must be text. Put quotes around it."
    return f"must be {', or '.join(wanted)}" if wanted else f": {error['msg']}"


def _keys_at(annotation: Any, path: KeyPath) -> Iterator[str]:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, Union, UnionType):
        for choice in inner[:1] if origin is Annotated else inner:
            yield from _keys_at(choice, path)
    elif origin and inner and path:
        yield from _keys_at(inner[0 if isinstance(path[0], int) else -1], path[1:])
    elif not origin and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            if not path:
                yield field.alias or name
            elif path[0] == (field.alias or name):
                yield from _keys_at(field.annotation, path[1:])
