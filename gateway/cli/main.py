"""The `countersign` command. A command's module is imported only when that command is used."""

import sys
from importlib import import_module

from core.errors import BadSetting, Refusal

COMMANDS = {
    "run": ("run", "Start the gateway."),
    "missions": ("missions", "List, show and stop missions."),
    "schedules": ("schedules", "Add, preview and manage schedules."),
}
"""Each command's module in this package, which has a Typer `app`, and its line in the help."""


def _usage() -> str:
    width = max(map(len, COMMANDS))
    rows = "\n".join(f"  {name:<{width}}  {summary}" for name, (_, summary) in COMMANDS.items())
    return (
        "Usage: countersign COMMAND [OPTIONS]\n\n"
        "Chat requests become drafts, decisions and signed receipts.\n\n"
        f"Commands:\n{rows}\n\n"
        "`countersign COMMAND --help` explains one."
    )


def main() -> None:
    name, *arguments = sys.argv[1:] or ["--help"]
    if name in ("--help", "-h", "help"):
        print(_usage())
        return
    if name not in COMMANDS:
        from difflib import get_close_matches

        hint = "".join(f" Did you mean {near}?" for near in get_close_matches(name, COMMANDS, 1))
        print(f"There is no command {name}.{hint}\n\n{_usage()}", file=sys.stderr)
        sys.exit(2)
    app = import_module(f"gateway.cli.{COMMANDS[name][0]}").app
    try:
        app(arguments, prog_name=f"countersign {name}")
    except (BadSetting, Refusal) as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, BadSetting) else 1)
