"""A rule's `when`: a sandboxed template over a call's arguments, which is true, false or fails.

The arguments are the only names in it, so none can be mistaken for one of Jinja's own.
"""

from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from core.base.jinja import find, new_sandbox

if TYPE_CHECKING:
    from jinja2 import Template, nodes
    from jinja2.sandbox import SandboxedEnvironment

EVERY_ARGUMENT = "_arguments"
"""For one whose name is no word, as in `_arguments['dry-run']`."""
# Jinja binds `self` to the template, whatever the variables say.
_SELF = "_argument_named_self"
_ANSWERS = {"true": True, "false": False, "": False}


@cache
def _sandbox() -> "SandboxedEnvironment":
    sandbox = new_sandbox()
    sandbox.globals.clear()
    sandbox.filters.update(find=find, _answer=_answer)
    return sandbox


def _answer(value: Any) -> str:
    if isinstance(value, str):
        return value
    # `select` gives a generator, which is true even when it is empty.
    return str(bool(list(value) if isinstance(value, Iterator) else value))


def _parsed(when: str) -> "nodes.Template":
    from jinja2 import nodes

    tree = _sandbox().parse(when.strip())
    for name in tree.find_all(nodes.Name):
        name.name = _SELF if name.name == "self" else name.name
    match tree.body:
        case [nodes.Output(nodes=[lone]) as output]:
            output.nodes = [nodes.Filter(lone, "_answer", [], [], None, None, lineno=1)]
    tree.set_environment(_sandbox())
    return tree


@lru_cache(maxsize=512)
def _compiled(when: str) -> "Template":
    return _sandbox().from_string(_parsed(when))


def checked_condition(when: str) -> str:
    """Raises `ValueError`."""
    if when.strip().lower() in _ANSWERS:
        return when.strip()
    if "{{" not in when and "{%" not in when:
        raise ValueError('that is plain text. Write a condition as in "{{ amount > 500 }}"')
    from jinja2 import TemplateSyntaxError, nodes

    try:
        _compiled(when)
    except (TemplateSyntaxError, RecursionError, SyntaxError) as error:
        raise ValueError(f"that is not a template ({str(error).rstrip('.')}). Correct it") from None
    # Inside an `if`, Jinja would notice these only when it gets there.
    for kind, known in ((nodes.Filter, _sandbox().filters), (nodes.Test, _sandbox().tests)):
        for used in _parsed(when).find_all(kind):
            if used.name not in known:
                raise ValueError(f"there is no filter or test named {used.name}. Correct it")
    return when


def names_in(when: str) -> set[str]:
    from jinja2.meta import find_undeclared_variables

    return {"self" if n == _SELF else n for n in find_undeclared_variables(_parsed(when))}


def holds(when: str, arguments: Mapping[str, Any]) -> bool | None:
    """None if it fails. Text other than true and false is a failure, since "no" is true."""
    if not when:
        return True
    own = {_SELF: arguments["self"]} if "self" in arguments else {}
    given = {name: value for name, value in arguments.items() if name != _SELF}
    try:
        answer = _compiled(when).render({**given, **own, EVERY_ARGUMENT: arguments})
    except Exception:
        return None
    return _ANSWERS.get(answer.strip().lower())
