"""countersign run"""

import asyncio

from gateway.cli.shell import new_app

app = new_app()


@app.command()
def run() -> None:
    """Start the gateway: the chats, the jobs, the schedules and the web server."""
    from gateway.process import run_gateway
    from gateway.wiring import assemble

    asyncio.run(run_gateway(assemble(serving=True)))
