"""countersign demo"""

from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.common import run_with_gateway
from gateway.console import tell

if TYPE_CHECKING:
    from core.people.identity import Actor
    from gateway.wiring import Gateway


def demo(
    remove: Annotated[bool, typer.Option("--remove", help="Take the demo out again.")] = False,
) -> None:
    """Load a sample workspace: three missions, a schedule, memories and their receipts.

    It needs no network and no model, and posts nothing to any chat.
    """
    from gateway.demo import demo_is_loaded, load_demo, remove_demo

    if remove:
        removed = run_with_gateway(lambda gateway, actor: remove_demo(gateway.ctx, actor))
        tell("The demo is removed." if removed else "The demo is not loaded.")
        return

    async def load(gateway: "Gateway", actor: "Actor") -> None:
        if await gateway.ctx.read(demo_is_loaded):
            tell("The demo is loaded already. `countersign demo --remove` takes it out.")
            return
        made = await load_demo(gateway.ctx, actor)
        refund, reply, briefing = made.missions
        start = "" if gateway.is_running else "`countersign run` starts the gateway, and "
        tell(
            "The demo is loaded. Its people and data are made up, and no model wrote any of it.\n"
            f"  Mission {refund}  a refund letter, approved as written\n"
            f"  Mission {reply}  a reply to a customer, edited and then approved\n"
            f"  Mission {briefing}  a briefing, from the paused schedule {made.schedule}\n"
            f"  {made.memories} memories, each approved in a mission of its own\n"
            f"{start}`countersign login` prints a link to the control room.\n"
            "`countersign demo --remove` takes it out again."
        )

    run_with_gateway(load)
