"""docs/commands.md"""

import inspect
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from typer.core import TyperArgument, TyperGroup
from typer.main import get_command

from gateway.cli.common import load_command
from gateway.cli.main import COMMANDS

_OPENING = """\
# Commands

Write `countersign` before each command. Commands act as
[the terminal's person](access.md#the-terminals-person), and work whether or not a gateway is
running. With no gateway, `ask` and `tools call` do their own work, `hook` denies, and the others
queue theirs and say so.

The exit status is 0 for done, 1 for failed or refused, 2 for wrong usage or settings, and 130
after Ctrl-C. With `--json`, each item of a listing has at least `id` and `status`.\
"""
_COMMON = "These options mean the same everywhere, unless a command says otherwise:"

_Note = tuple[str, str]
"""A parameter as it is spelled, and its meaning."""


def commands_page() -> Iterator[str]:
    groups = {
        name: dict(_commands(name, get_command(load_command(target))))
        for name, (target, _) in COMMANDS.items()
    }
    common = _common(groups.values())
    yield _OPENING
    yield _COMMON
    yield _listed(common)
    for name, commands in groups.items():
        yield f"## {name}"
        yield from _section(commands, common)


def _commands(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(command, TyperGroup):
        for word, part in command.commands.items():
            yield from _commands(f"{name} {word}", part)
    else:
        yield name, command


def _common(groups: Iterable[dict[str, Any]]) -> list[_Note]:
    """The options that several groups share, each with its most frequent meaning."""
    uses = Counter(note for group in groups for note in _counted(group))
    meanings: dict[str, str] = {}
    for (spelled, meaning), count in uses.most_common():
        if count > 1 and spelled.startswith("--"):
            meanings.setdefault(spelled, meaning)
    return sorted(meanings.items())


def _section(commands: dict[str, Any], common: list[_Note]) -> Iterator[str]:
    uses = _counted(commands)
    # Stated once for the group only where no other meaning competes for the same spelling.
    meanings = Counter(spelled for spelled, _ in uses)
    shared = [
        note for note in uses if uses[note] > 1 and meanings[note[0]] == 1 and note not in common
    ]
    for name, command in commands.items():
        usage = " ".join([name, *map(_in_usage, _parameters(command))])
        yield f"**`{usage}`**\\\n{inspect.cleandoc(command.help)}"
        if own := [note for note in _notes(command) if note not in common + shared]:
            yield _listed(own)
    if shared:
        yield "In these commands:"
        yield _listed(shared)


def _parameters(command: Any) -> list[Any]:
    return [parameter for parameter in command.params if not parameter.hidden]


def _notes(command: Any) -> list[_Note]:
    return [(_spelled(one), text) for one in _parameters(command) if (text := _meaning(one))]


def _counted(commands: dict[str, Any]) -> Counter[_Note]:
    return Counter(note for command in commands.values() for note in _notes(command))


def _listed(notes: list[_Note]) -> str:
    return "\n".join(f"- `{spelled}`: {meaning}" for spelled, meaning in notes)


def _spelled(parameter: Any) -> str:
    if isinstance(parameter, TyperArgument):
        # The usage line adds the brackets and dots that a metavar may have already.
        return str(parameter.metavar or parameter.name.upper()).strip("[].")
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
