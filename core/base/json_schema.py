"""Checking a value against a JSON Schema, in words that a model can act on."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import islice
from typing import Any

from core.base.patterns import SlowPattern, find_all

MAX_ERRORS = 20
_MAX_ERROR_LENGTH = 300


def schema_errors(value: Any, schema: Mapping[str, Any]) -> list[str]:
    """Each error with its path, as in "$.items[0]: 'name' is a required property"."""
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # Without a registry of its own, the validator would download a remote $ref.
    validator = _bounded(validator_for(schema, Draft202012Validator))(schema, registry=Registry())
    try:
        errors = list(islice(validator.iter_errors(value), MAX_ERRORS))
    except Unresolvable as error:
        return [f"$: the schema refers to {error.ref}, which is not a part of it"]
    except SlowPattern as error:
        return [f"$: {error}"]
    except RecursionError:
        return ["$: the schema refers to itself without end"]
    return [f"{error.json_path}: {_shortened(error.message)}" for error in errors]


@cache
def _bounded(kind: Any) -> Any:
    """The library's `pattern` cannot be stopped, and its `uniqueItems` compares every pair."""
    from jsonschema import ValidationError, validators

    def pattern(_: Any, wanted: str, value: Any, __: Any) -> Iterator[ValidationError]:
        if isinstance(value, str) and not find_all(wanted, value):
            yield ValidationError(f"{value!r} does not match {wanted!r}")

    def unique(_: Any, wanted: bool, value: Any, __: Any) -> Iterator[ValidationError]:
        items = value if wanted and isinstance(value, list) else []
        if len({json.dumps(item, sort_keys=True) for item in items}) < len(items):
            yield ValidationError(f"{value!r} has non-unique elements")

    extend: Any = validators.extend
    return extend(kind, {"pattern": pattern, "uniqueItems": unique})


def _shortened(message: str) -> str:
    if len(message) <= _MAX_ERROR_LENGTH:
        return message
    # The offending value comes first and the broken rule last, so both ends are kept.
    half = _MAX_ERROR_LENGTH // 2
    return f"{message[:half]}…{message[-half:]}"
