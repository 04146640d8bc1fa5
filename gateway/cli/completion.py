"""countersign completion

The scripts hold no list of words. They ask the command at each Tab, so they outlast upgrades.
"""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup
from typer.main import get_command

from gateway.cli.common import load_command
from gateway.cli.main import COMMANDS

_SCRIPTS = {
    "bash": """\
_countersign() {
  local word
  COMPREPLY=()
  while read -r word; do COMPREPLY+=("$word"); done < <(
    countersign completion bash -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _countersign countersign""",
    "zsh": """\
_countersign() {
  local -a offered
  offered=(${(f)"$(countersign completion zsh -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  compadd -a offered || _files
}
compdef _countersign countersign""",
    "fish": """\
function __countersign
    set -l typed (commandline -opc)
    set -e typed[1]
    set -l current (commandline -ct)
    countersign completion fish -- $typed "$current" 2>/dev/null
end
complete -c countersign -f -n '__countersign | string length -q' -a '(__countersign)'""",
}


def completion(
    shell: Annotated[str, typer.Argument(help="bash, zsh or fish.")],
    typed: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
) -> None:
    """Print the script that makes Tab complete commands and options.

    In ~/.bashrc: `eval "$(countersign completion bash)"`.

    In ~/.zshrc, after compinit: `eval "$(countersign completion zsh)"`.

    In fish's config.fish: `countersign completion fish | source`.
    """
    if shell not in _SCRIPTS:
        raise typer.BadParameter("use bash, zsh or fish.", param_hint="SHELL")
    if not typed:
        typer.echo(_SCRIPTS[shell])
        return
    *earlier, begun = typed
    for word in _candidates(earlier, option=begun.startswith("-")):
        if word.startswith(begun):
            typer.echo(word)


def _candidates(words: list[str], *, option: bool) -> list[str]:
    """Empty where a value comes next, so that the shell offers files."""
    if words in ([], ["help"]):
        return ["--help", "--version"] if option else list(COMMANDS)
    if words[0] not in COMMANDS:
        return []
    command: Any = get_command(load_command(COMMANDS[words[0]][0]))
    for word in words[1:]:
        if isinstance(command, TyperGroup):
            command = command.commands.get(word, command)
    if option:
        shown = (parameter for parameter in command.params if not parameter.hidden)
        flags = (flag for one in shown for flag in (*one.opts, *one.secondary_opts))
        return [*(flag for flag in flags if flag.startswith("--")), "--help"]
    if isinstance(command, TyperGroup):
        return [name for name, part in command.commands.items() if not part.hidden]
    return []
