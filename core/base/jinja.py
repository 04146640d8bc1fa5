"""The sandbox that the templates of crew files and the conditions of rules both run in."""

from typing import TYPE_CHECKING, Any

from core.base.patterns import find_all

if TYPE_CHECKING:
    from jinja2.sandbox import SandboxedEnvironment


def new_sandbox() -> "SandboxedEnvironment":
    from jinja2 import ChainableUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    class KeysFirst(ImmutableSandboxedEnvironment):
        def getattr(self, obj: Any, attribute: str) -> Any:
            # Otherwise an output's field named "items" or "values" would give the dict's method.
            if isinstance(obj, dict) and attribute in obj:
                return obj[attribute]
            return super().getattr(obj, attribute)

    return KeysFirst(
        undefined=ChainableUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: "" if value is None else value,
    )


def find(text: object, pattern: str) -> list[Any]:
    return find_all(pattern, str(text or ""), ignore_case=True)
