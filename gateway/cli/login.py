"""countersign login"""

from gateway.cli.shell import new_app
from gateway.console import tell

app = new_app()


@app.command()
def login() -> None:
    """Print a link that signs in to the browser as the terminal's person. It works once."""
    from core.people.sign_in import LINK_LIFE, sign_in_link
    from gateway.wiring import assemble, terminal_actor

    gateway = assemble()
    try:
        with gateway.ctx.db.transaction() as tx:
            person = terminal_actor(gateway.ctx, tx).person
            link = sign_in_link(gateway.ctx, tx, person)
    finally:
        gateway.ctx.db.close()
    tell(link)
    minutes = LINK_LIFE.seconds // 60
    tell(f"It signs in as {person.name}, once, within {minutes} minutes.", aside=True)
    if not gateway.is_running:
        tell("No gateway is running, so start one with `countersign run` first.", aside=True)
