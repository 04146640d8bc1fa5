"""Questions at a terminal."""

from collections.abc import Mapping

import typer

from gateway.setup.state import say


def heading(text: str) -> None:
    typer.secho(f"\n{text}", bold=True)


def ask(question: str, default: str = "", *, secret: bool = False) -> str:
    shown = bool(default) and not secret
    return str(typer.prompt(question, default, hide_input=secret, show_default=shown)).strip()


def pick(question: str, choices: Mapping[str, str], *, several: bool = False) -> list[str]:
    numbered = {str(number): name for number, name in enumerate(choices, 1)}
    for number, name in numbered.items():
        typer.echo(f"  {number}  {choices[name]}")
    while True:
        words = ask(question).lower().replace(",", " ").split()
        names = list(dict.fromkeys(numbered.get(word, word) for word in words))
        if choices.keys() >= set(names) and (several or len(names) < 2):
            return names
        say(f"Answer with {'numbers' if several else 'one number'} from 1 to {len(choices)}.")
