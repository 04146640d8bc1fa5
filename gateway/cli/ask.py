"""countersign ask"""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.common import Attached, Folder, read_attachment
from gateway.console import read_input, tell


def ask(
    text: Annotated[
        str, typer.Argument(help="What you need, in your own words, or - to read standard input.")
    ] = "",
    crew: Annotated[str, typer.Option(help="Give it to this crew, without triage.")] = "",
    files: Attached = None,
    approve: Annotated[
        bool,
        typer.Option("--approve", help="Vote for every approval, tool calls and gaps included."),
    ] = False,
    folder: Folder = None,
    resume: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Go on with an earlier request, or add TEXT to it."),
    ] = None,
) -> None:
    """Make one request: progress, the draft, your decision, the receipt.

    With no terminal and no --approve, an approval is left pending. The exit status is 1 if the
    work failed, was rejected or was stopped.
    """
    text = (read_input(Path("-")) if text == "-" else text).strip()
    if not (text or files or resume):
        raise typer.BadParameter('say what you need, as in: countersign ask "Cancel my gym".')
    asyncio.run(_ask(text, crew, files or [], approve, folder, resume))


async def _ask(
    text: str, crew: str, paths: list[Path], approve: bool, folder: Path | None, resume: str | None
) -> None:
    from gateway.cli.conversation import Conversation
    from gateway.cli.terminal_chat import chat_id, open_chat, running_own_jobs, send, thread_of
    from gateway.wiring import assemble

    gateway = assemble()
    files = [read_attachment(gateway.ctx, path) for path in paths]
    async with running_own_jobs(gateway) as ctx:
        actor = await ctx.write(open_chat, resume)
        conversation = Conversation(ctx, actor, approve=approve, folder=folder)
        await conversation.skip_history()
        if text or files:
            await ctx.write(send, actor, text, files, crew)
        try:
            went_well = await conversation.follow()
        except asyncio.CancelledError:
            tell(
                "\nNothing is lost: the gateway goes on with it.\n"
                f"To go on from here: countersign ask --resume {chat_id(thread_of(actor))}",
                aside=True,
            )
            raise
    if not went_well:
        raise typer.Exit(1)
