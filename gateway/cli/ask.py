"""countersign ask and request: ask for work or for an approval, and wait for the outcome."""

import asyncio
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from core.base.errors import BadRequest, BadSetting, Refusal
from core.base.wording import listing
from gateway.cli.common import Attached, Folder, duration_option, read_attachment
from gateway.console import print_json, read_input, tell

if TYPE_CHECKING:
    from core.services.approval_requests import ApprovalRequest
    from core.services.approvals import Answer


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


def request(
    to: Annotated[str, typer.Option(metavar="ADDRESS", help="The chat that gets the card.")],
    title: Annotated[str, typer.Option(help="One line.")],
    body: Annotated[str, typer.Option(help="What is to be approved; - for standard input.")],
    wait: Annotated[
        bool, typer.Option("--wait", help="Print the approved text, or else exit with status 1.")
    ] = False,
    timeout: Annotated[
        str | None, typer.Option(metavar="DURATION", help="With --wait: give up after this long.")
    ] = None,
    key: Annotated[
        str | None, typer.Option(help="A repeat with this key joins the same request.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole answer.")] = False,
) -> None:
    """Ask the team for an approval on behalf of another program.

    A wait that is given up withdraws the request, unless it has a --key to come back to it with.
    With COUNTERSIGN_URL and COUNTERSIGN_TOKEN it asks that gateway, and needs no home folder.
    """
    from core.services.approval_requests import ApprovalRequest
    from gateway.cli.remote_request import request_remotely
    from gateway.client import BadVariables, remote_client

    if timeout is not None and not wait:
        raise typer.BadParameter("it needs --wait.", param_hint="--timeout")
    seconds = None if timeout is None else duration_option(timeout, "--timeout").total_seconds()
    wanted = ApprovalRequest(
        to=to, title=title, body=read_input(Path("-")) if body == "-" else body
    )
    try:
        if client := remote_client():
            answer = request_remotely(client, wanted, key, wait, seconds)
        else:
            answer = asyncio.run(_request_and_wait(wanted, key, wait, seconds))
    except BadVariables as error:
        raise BadSetting(str(error)) from error
    except BadRequest as refusal:
        raise typer.BadParameter(str(refusal)) from refusal
    if as_json:
        print_json(asdict(answer))
    elif not wait:
        typer.echo(answer.id)
    elif answer.approved:
        # Scripts act on these exact bytes, so nothing in them is spelled out or stripped.
        print(answer.body)
    if wait:
        tell(_outcome(answer), aside=True)
        raise typer.Exit(0 if answer.approved else 1)


async def _request_and_wait(
    wanted: "ApprovalRequest", key: str | None, wait: bool, seconds: float | None
) -> "Answer":
    from core.base.background import in_background
    from core.services.approval_requests import request_approval, withdraw_request
    from core.services.approvals import answer_for, await_answer, is_final
    from gateway.wiring import assemble, closing, stop_on_signals, terminal_actor

    async with closing(assemble()) as gateway:
        ctx, interrupted = gateway.ctx, stop_on_signals()
        actor = await ctx.read(terminal_actor)
        approval_id, _ = await request_approval(ctx, actor, wanted, key)
        tell(f"Approval {approval_id} is for {wanted.to}.", aside=True)
        if not gateway.is_running:
            tell("No gateway is running, so its card waits for `countersign run`.", aside=True)
        async with in_background(ctx.db.notice_other_processes()):
            answer = await await_answer(
                ctx, actor, approval_id, seconds if wait else 0, interrupted, or_undelivered=True
            )
        if not wait or is_final(answer) or key:
            return answer
        if not interrupted.is_set() and answer.undelivered is None:
            tell("Nobody decided within --timeout.", aside=True)
        # It may have been decided since that read, and then there is nothing to withdraw.
        with suppress(Refusal):
            await ctx.write(withdraw_request, actor, approval_id)
        last = await ctx.read(answer_for, actor, approval_id)
        return replace(last, undelivered=answer.undelivered)


def _outcome(answer: "Answer") -> str:
    who = listing(answer.decided_by)
    words = {
        "APPROVED": f"Approved by {who}{', with edits' * answer.edited}.",
        "REJECTED": f"Rejected by {who}.",
        "NEEDS_CHANGES": f"Changes requested by {who}.",
        "EXPIRED": "It expired without a decision.",
        "CANCELLED": "It was withdrawn or stopped, so it is not approved.",
        "PENDING": "It is not decided yet. Run this again with the same --key to go on waiting.",
    }
    proof = answer.receipt
    receipt = f"Receipt {proof.hash[:12]}: {proof.url}" if proof else None
    return "\n".join(
        filter(
            None, [*answer.warnings, answer.undelivered, words[answer.status], answer.note, receipt]
        )
    )
