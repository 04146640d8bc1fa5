"""countersign hook, as its help and completion know it. `countersign_gateway` has a short cut."""

from typing import Annotated

import typer

from gateway.hook import DEFAULT_TIMEOUT, answer_hook


def hook(
    agent: Annotated[str, typer.Argument(help="claude-code or codex.")],
    to: Annotated[str, typer.Option(metavar="ADDRESS", help="The chat that gets the card.")],
    timeout: Annotated[
        str,
        typer.Option(metavar="DURATION", help="Deny after this long. Keep it under the agent's."),
    ] = DEFAULT_TIMEOUT,
) -> None:
    """Read a coding agent's hook event on standard input, and print the decision.

    `hooks.rules` allow or deny a call, and any other gets a card. Whatever goes wrong, it denies.
    """
    raise typer.Exit(answer_hook([agent, f"--to={to}", f"--timeout={timeout}"]))
