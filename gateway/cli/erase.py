"""countersign erase"""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from core.base.errors import Refusal
from core.base.wording import counted
from gateway.cli.common import duration_option, run_with_gateway
from gateway.console import tell

if TYPE_CHECKING:
    from core.people.identity import Actor
    from gateway.wiring import Gateway

_MOST_NAMED = 20


def erase(
    mission: Annotated[str | None, typer.Argument(help="A mission that has ended.")] = None,
    person: Annotated[
        str | None, typer.Option(metavar="NAME", help="Everything that this person asked for.")
    ] = None,
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="What ended that long ago, such as 90d.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count it.")] = False,
) -> None:
    """Erase requests, prompts, drafts and files for good. Receipts still verify."""
    from core.services.retention import erasure

    if (mission is None) == (person is None and older_than is None):
        raise typer.BadParameter("name one mission, or else use --person, --older-than or both.")
    age = None if older_than is None else duration_option(older_than, "--older-than")

    async def work(gateway: "Gateway", actor: "Actor") -> None:
        ctx = gateway.ctx
        before = None if age is None else ctx.db.clock() - age
        chosen = await ctx.read(erasure.select, mission=mission, person=person, before=before)
        amount = _amount(len(chosen.missions), len(chosen.messages))
        what = f"mission {chosen.missions[0]}" if mission else amount
        if dry_run:
            tell(f"This would erase the content of {what}, except what is still in use.")
            return
        if not yes:
            _confirm(what)
        done = await erasure.erase(ctx, actor, chosen)
        erased = _amount(len(done.missions), done.messages)
        tell(f"Erased the content of {erased}. The receipts still verify.")
        for sentence in done.left[:_MOST_NAMED]:
            tell(sentence)
        if len(done.left) > _MOST_NAMED:
            tell(f"…and {len(done.left) - _MOST_NAMED} more like these.")
        tell("Chats, backups and exported bundles keep their own copies.")

    run_with_gateway(work)


def _amount(missions: int, messages: int) -> str:
    return f"{counted(missions, 'mission')} and {counted(messages, 'message')}"


def _confirm(what: str) -> None:
    if not sys.stdin.isatty():
        raise Refusal(f"Nothing was erased. Add --yes to erase the content of {what} for good.")
    if not typer.confirm(f"Erase the content of {what}? This cannot be undone."):
        raise Refusal("Nothing was erased.")
