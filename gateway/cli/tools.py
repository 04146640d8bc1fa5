"""countersign tools"""

import asyncio
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from core.base.errors import Refusal
from core.base.wording import counted, excerpt, listing
from gateway.cli.common import (
    AsJson,
    AsJsonObject,
    Attached,
    Folder,
    new_app,
    read_attachment,
    run_with_gateway,
    save_files,
)
from gateway.console import print_json, print_listing, read_input, tell

if TYPE_CHECKING:
    from core.contracts.addresses import Address
    from core.contracts.context import AppContext
    from core.contracts.tools import Tool
    from core.people.identity import Actor
    from core.services.tool_explanation import Explanation
    from gateway.wiring import Gateway
    from storage.transaction import Transaction

app = new_app("List the tools, call one, and see what the rules make of a call.")

Typed = Annotated[
    str, typer.Argument(metavar="JSON", help="The arguments, or - to read standard input.")
]
_PATH_ARGUMENTS = {"document_extract": "path", "table_query": "path", "vision_analyze": "file"}
"""Agents name an attachment in these. Here they are paths, and the file is attached."""


@app.command("list")
def list_tools(as_json: AsJson = False) -> None:
    """Every tool, and what an unavailable one lacks. --json has each one's arguments."""
    rows, problems = asyncio.run(_rows())
    if not as_json:
        rows = [row | {"does": excerpt(row["description"], 60)} for row in rows]
    print_listing(rows, ["id", "status", "does"], as_json, "There are no tools.")
    lacking = [f"{row['id']}: {row['remedy']}" for row in rows if row["remedy"] and not as_json]
    for line in (*lacking, *problems):
        tell(f"\n{line}", aside=as_json)


async def _rows() -> tuple[list[dict[str, Any]], list[str]]:
    from gateway.wiring import assemble, closing

    async with closing(assemble()) as gateway:
        tools, mask = await gateway.toolbox.all(), gateway.ctx.services.masker.mask
        rows = [
            {
                "id": name,
                "name": name,
                "status": "UNAVAILABLE" if t.unavailable else "GATED" if t.gated else "AVAILABLE",
                "gated": t.gated,
                "remedy": mask(t.unavailable) or None,
                "description": t.description,
                "arguments": t.arguments,
            }
            for name, t in sorted(tools.items())
        ]
        return rows, [mask(problem) for problem in gateway.toolbox.problems]


@app.command()
def call(
    name: str,
    typed: Typed = "{}",
    files: Attached = None,
    folder: Folder = None,
) -> None:
    """Run one tool under the usual guards, and print its result as JSON.

    The call is a mission with a receipt. Your vote is cast for a gated tool, and the policy says
    whether that is enough.
    """
    asyncio.run(_call(name, _parsed(typed), files or [], folder))


@app.command()
def explain(
    name: str,
    typed: Typed = "{}",
    crew: Annotated[str, typer.Option(help="As if this crew made the call.")] = "",
    to: Annotated[
        str, typer.Option(metavar="ADDRESS", help="As if it was asked for in this chat.")
    ] = "",
    as_json: AsJsonObject = False,
) -> None:
    """Say whether a call of yours would run, ask or be denied, and why. Nothing runs."""
    from core.services.tool_explanation import explain_call

    arguments = _parsed(typed)

    async def work(gateway: "Gateway", actor: "Actor") -> "Explanation":
        ctx = gateway.ctx
        address = _chat(ctx, to) if to else None
        return await ctx.read(explain_call, actor, await _tool(ctx, name), arguments, crew, address)

    found = run_with_gateway(work)
    policy, basis = found.policy, found.basis or {}
    if as_json:
        demands = policy and {k: getattr(policy, k) for k in ("roles", "quorum", "self_approval")}
        decided = {"rules": basis.get("rules", []), "standing": basis.get("standing")}
        said = {"policy": demands, "reasons": found.reasons}
        print_json({"tool": name, "outcome": found.outcome} | decided | said)
    elif policy:
        others = "" if policy.self_approval else ", other than the requester"
        count = counted(policy.quorum, "approval")
        tell("\n".join([f"It would wait for {count} by {policy.who()}{others}.", *found.reasons]))
    else:
        lead = "It would run at once." if found.outcome == "run" else "It would be denied."
        tell("\n".join([lead, *found.reasons]))


def _chat(ctx: "AppContext", typed: str) -> "Address":
    from core.contracts.addresses import Address

    try:
        address = Address.parse(typed)
    except ValueError as error:
        raise typer.BadParameter(f"{error}.", param_hint="--to") from error
    platform = ctx.settings.platforms.get(address.platform)
    unknown = f"{address.platform} is not a platform. Use {listing(ctx.settings.platforms, 'or')}."
    if problem := platform.address_problem(address) if platform else unknown:
        raise typer.BadParameter(problem, param_hint="--to")
    return address


async def _tool(ctx: "AppContext", name: str) -> "Tool":
    if (tool := await ctx.services.tools.get(name)) is None:
        nearest = get_close_matches(name, await ctx.services.tools.all(), 1)
        hint = f"Did you mean {nearest[0]}?" if nearest else "`countersign tools list` has all."
        raise Refusal(f"There is no tool named {name}. {hint}")
    return tool


def _parsed(typed: str) -> dict[str, Any]:
    from core.models.parsing import NotJson, load_json

    try:
        arguments = load_json(read_input(Path("-")) if typed == "-" else typed)
    except NotJson as error:
        raise typer.BadParameter(str(error), param_hint="JSON") from error
    if not isinstance(arguments, dict):
        raise typer.BadParameter('write an object, as in \'{"url": "…"}\'.', param_hint="JSON")
    return arguments


async def _call(
    name: str, arguments: dict[str, Any], paths: list[Path], folder: Path | None
) -> None:
    from core.services.tool_call import start_tool_call
    from gateway.cli.terminal_chat import open_chat, running_own_jobs
    from gateway.wiring import assemble

    async with running_own_jobs(assemble()) as ctx:
        await _tool(ctx, name)
        files = [read_attachment(ctx, path) for path in paths]
        key = _PATH_ARGUMENTS.get(name, "")
        if key and isinstance(path := arguments.get(key), str) and path and not files:
            files = [read_attachment(ctx, Path(path))]
            arguments = arguments | {key: files[0].name}
        actor = await ctx.write(open_chat)
        mission = await ctx.write(start_tool_call, actor, name, arguments, files)
        try:
            await _run_and_vote(ctx, actor, mission.id)
        except asyncio.CancelledError:
            stop = f"countersign missions stop {mission.id}"
            tell(f"\nThe gateway goes on with this call, unless you enter `{stop}`.", aside=True)
            raise
        await ctx.read(_report, mission.id, folder)


async def _run_and_vote(ctx: "AppContext", actor: "Actor", mission_id: str) -> None:
    """Returns when the call has ended, or needs more than the caller's vote."""
    from core.services.tool_call import vote_for_caller
    from gateway.cli.terminal_chat import next_state, read_state, thread_of

    while True:
        state = await read_state(ctx, thread_of(actor))
        while state.jobs:
            state = await next_state(ctx, thread_of(actor), state)
        if not await ctx.write(vote_for_caller, actor, mission_id):
            return


def _report(ctx: "AppContext", tx: "Transaction", mission_id: str, folder: Path | None) -> None:
    from core.base.audit import warnings
    from core.receipts.issuing import latest_receipt
    from core.services.mission_status import files_made
    from core.services.tool_call import tool_result, why_no_result

    result, receipt = tool_result(tx, mission_id), latest_receipt(tx, mission_id)
    if result is not None:
        print_json(result)
    for saved in save_files(ctx, tx, files_made(tx, mission_id), mission_id, folder):
        tell(f"Saved {saved}", aside=True)
    for warning in warnings(tx, mission_id):
        tell(warning, aside=True)
    ids = f"Mission {mission_id}" + (f" · Receipt {receipt.hash[:12]}" if receipt else "")
    if result is None:
        raise Refusal(f"{why_no_result(tx, mission_id)}\n{ids}")
    tell(ids, aside=True)
