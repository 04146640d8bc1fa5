"""The sandboxed Jinja templates of crew files. What a value holds is never a template itself."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from core.engine.template_filters import FILTERS, TESTS

if TYPE_CHECKING:
    from jinja2.sandbox import SandboxedEnvironment

VARIABLES = (
    "objective",
    "request",
    "urls",
    "attachments",
    "requester",
    "today",
    "previous",
    "changes",
    "follow_up",
    "clues",
    "demo_url",
    "arguments",
    "approved",
)
"""What every template can read, besides the outputs of earlier steps."""
_ONE_EXPRESSION = re.compile(r"\s*\{\{((?:(?!\{\{|\}\}).)+)\}\}\s*", re.DOTALL)


class BadTemplate(Exception):
    pass


@cache
def environment() -> "SandboxedEnvironment":
    from jinja2 import ChainableUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    class KeysFirst(ImmutableSandboxedEnvironment):
        def getattr(self, obj: Any, attribute: str) -> Any:
            # Otherwise an output's field named "items" or "values" would give the dict's method.
            if isinstance(obj, dict) and attribute in obj:
                return obj[attribute]
            return super().getattr(obj, attribute)

    sandbox = KeysFirst(
        undefined=ChainableUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: "" if value is None else value,
    )
    sandbox.filters.update(FILTERS)
    sandbox.tests.update(TESTS)
    return sandbox


@lru_cache(maxsize=512)
def _compiled(source: str) -> Callable[..., Any]:
    # A lone expression keeps its type, so that a list or a number can pass from step to step.
    lone = _ONE_EXPRESSION.fullmatch(source)
    if lone and not lone[1].startswith("-") and not lone[1].endswith("-"):
        return environment().compile_expression(lone[1].strip())
    return environment().from_string(source).render


def render(template: Any, variables: Mapping[str, Any]) -> Any:
    """Fill in every string inside `template`. A key whose value is undefined is left out."""
    if isinstance(template, dict):
        filled = {key: render(value, variables) for key, value in template.items()}
        return {key: value for key, value in filled.items() if value is not None}
    if isinstance(template, list):
        return [render(item, variables) for item in template]
    if not isinstance(template, str) or not ("{{" in template or "{%" in template):
        return template
    try:
        return _as_json(_compiled(template)(**variables))
    except Exception as error:
        raise BadTemplate(f"{type(error).__name__}: {error}") from error


def _as_json(value: Any) -> Any:
    """An expression can give a generator, a tuple or an undefined, and none can be stored."""
    from jinja2 import Undefined

    if value is None or isinstance(value, Undefined):
        return None
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): _as_json(inner) for key, inner in value.items()}
    if isinstance(value, Iterable):
        return [_as_json(inner) for inner in value]
    raise TypeError(f"the result is a {type(value).__name__}, not a value")


def render_text(template: str, variables: Mapping[str, Any]) -> str:
    value = render(template, variables)
    return "" if value is None else str(value)
