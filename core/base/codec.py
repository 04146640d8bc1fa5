"""Frozen values to JSON and back, for cards and the like that are kept in blobs."""

import dataclasses
import types
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

Value = TypeVar("Value")

Json = dict[str, Any]


_hints: Callable[[type], dict[str, Any]] = cache(get_type_hints)


def encode(value: Any) -> Json:
    return {name: _encode(getattr(value, name), hint) for name, hint in _hints(type(value)).items()}


def decode(kind: type[Value], stored: Json) -> Value:
    """A field that the stored form lacks takes its default, so older blobs stay readable."""
    hints = _hints(kind)
    return kind(**{name: _decode(stored[name], hints[name]) for name in hints if name in stored})


def strings_in(value: Any) -> Iterator[str]:
    """Every string inside a JSON value, without its keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


@cache
def _choices(hint: Any) -> dict[str, Any]:
    options = get_args(hint) if get_origin(hint) in (Union, types.UnionType) else (hint,)
    return {
        option.__name__: option for option in options if hasattr(option, "__dataclass_fields__")
    }


def _encode(value: Any, hint: Any) -> Any:
    if dataclasses.is_dataclass(value):
        tag = {"type": type(value).__name__} if len(_choices(hint)) > 1 else {}
        return tag | encode(value)
    if isinstance(value, tuple):
        return [_encode(item, get_args(hint)[0]) for item in value]
    return value


def _decode(value: Any, hint: Any) -> Any:
    if isinstance(value, list) and get_origin(hint) is tuple:
        return tuple(_decode(item, get_args(hint)[0]) for item in value)
    if isinstance(value, dict) and (choices := _choices(hint)):
        return decode(
            choices[value["type"]] if len(choices) > 1 else next(iter(choices.values())), value
        )
    return value
