"""Checking a value against a JSON Schema, in words that a model can act on."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

MAX_ERRORS = 20
_MAX_ERROR_LENGTH = 300


def schema_errors(value: Any, schema: Mapping[str, Any]) -> list[str]:
    """Each error with its path, as in "$.items[0]: 'name' is a required property"."""
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # Without a registry of its own, the validator would download a remote $ref.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        errors = list(islice(validator.iter_errors(value), MAX_ERRORS))
    except Unresolvable as error:
        return [f"$: the schema refers to {error.ref}, which is not a part of it"]
    except RecursionError:
        return ["$: the schema refers to itself without end"]
    return [f"{error.json_path}: {_shortened(error.message)}" for error in errors]


def _shortened(message: str) -> str:
    if len(message) <= _MAX_ERROR_LENGTH:
        return message
    # The offending value comes first and the broken rule last, so both ends are kept.
    half = _MAX_ERROR_LENGTH // 2
    return f"{message[:half]}…{message[-half:]}"
