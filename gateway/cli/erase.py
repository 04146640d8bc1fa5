"""countersign erase"""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from core.base.errors import Refusal
from core.base.wording import counted
from gateway.cli.running import with_gateway
from gateway.cli.shell import new_app
from gateway.console import tell

if TYPE_CHECKING:
    from core.people.identity import Actor
    from gateway.wiring import Gateway

app = new_app()

_MOST_NAMED = 20


@app.command()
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
    from core.contracts.settings import parse_duration
    from core.services.retention import erasure

    if (mission is None) == (person is None and older_than is None):
        raise typer.BadParameter("name one mission, or else use --person, --older-than or both.")
    try:
        age = None if older_than is None else parse_duration(older_than)
    except ValueError as error:
        raise typer.BadParameter(f"{error}.", param_hint="--older-than") from error

    async def work(gateway: "Gateway", actor: "Actor") -> None:
        ctx = gateway.ctx
        before = None if age is None else ctx.db.clock() - age
        chosen = await ctx.read(erasure.select, mission=mission, person=person, before=before)
        what = (
            f"mission {chosen.missions[0]}" if mission else _both(chosen.missions, chosen.messages)
        )
        if dry_run:
            tell(f"This would erase the content of {what}, except what is still in use.")
            return
        if not yes:
            _confirm(what)
        done = await erasure.erase(ctx, actor, chosen)
        erased = f"{counted(len(done.missions), 'mission')} and {counted(done.messages, 'message')}"
        tell(f"Erased the content of {erased}. The receipts still verify.")
        for sentence in done.left[:_MOST_NAMED]:
            tell(sentence)
        if len(done.left) > _MOST_NAMED:
            tell(f"…and {len(done.left) - _MOST_NAMED} more like these.")
        tell("Chats, backups and exported bundles keep their own copies.")

    with_gateway(work)


def _both(missions: tuple[str, ...], messages: tuple[str, ...]) -> str:
    return f"{counted(len(missions), 'mission')} and {counted(len(messages), 'message')}"


def _confirm(what: str) -> None:
    if not sys.stdin.isatty():
        raise Refusal(f"Nothing was erased. Add --yes to erase the content of {what} for good.")
    if not typer.confirm(f"Erase the content of {what}? This cannot be undone."):
        raise Refusal("Nothing was erased.")
