"""docs/commands.md"""

import inspect
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from typer.core import TyperArgument, TyperGroup
from typer.main import get_command

from gateway.cli.main import COMMANDS
from gateway.reference.tables import table

_OPENING = """\
# Commands

Commands work whether or not a gateway is running. `ask` and `tools call` do their own work. With
no gateway, the others queue what follows from them, and say so.

The terminal acts as the person marked `local: true` in [config.yaml](settings.md), or else as
`operator`, who is a member, an approver and an admin. Policies apply to that person as to anyone.

With `--json`, a listing prints one array, and each item has at least `id` and `status`. The exit
status is 0 for done, 1 for failed or refused, 2 for wrong usage or settings, and 130 after Ctrl-C.\
"""


def commands_page() -> Iterator[str]:
    yield _OPENING
    yield table(
        ["Command", "Does"],
        ([f"[`{name}`](#{name})", does] for name, (_, does) in COMMANDS.items()),
    )
    for name, (module, _) in COMMANDS.items():
        yield from _section([name], get_command(import_module(f"gateway.cli.{module}").app))


def _section(words: list[str], command: Any) -> Iterator[str]:
    yield f"{'#' * (len(words) + 1)} {' '.join(words)}"
    if isinstance(command, TyperGroup):
        for name, part in command.commands.items():
            yield from _section([*words, name], part)
        return
    given = [parameter for parameter in command.params if not parameter.hidden]
    yield f"```text\n{' '.join(['countersign', *words, *map(_in_usage, given)])}\n```"
    if command.help:
        yield inspect.cleandoc(command.help)
    rows = [f"- `{_spelled(one)}`: {meaning}" for one in given if (meaning := _meaning(one))]
    if rows:
        yield "\n".join(rows)


def _spelled(parameter: Any) -> str:
    if isinstance(parameter, TyperArgument):
        return parameter.metavar or str(parameter.name).upper()
    flag: str = max(parameter.opts, key=len)
    if parameter.is_flag:
        return "/".join([flag, *parameter.secondary_opts])
    return f"{flag} {parameter.metavar or flag.lstrip('-').upper()}"


def _in_usage(parameter: Any) -> str:
    text = _spelled(parameter) if parameter.required else f"[{_spelled(parameter)}]"
    return f"{text}..." if parameter.multiple or parameter.nargs == -1 else text


def _meaning(parameter: Any) -> str:
    default = f"Default: `{parameter.default}`." if parameter.default else ""
    return f"{parameter.help or ''} {default}".strip()
