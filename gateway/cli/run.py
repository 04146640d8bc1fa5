"""countersign run"""

import asyncio

from gateway.cli.shell import new_app

app = new_app()


@app.command()
def run() -> None:
    """Start the gateway: the chats, the jobs, the schedules and the web server."""
    from gateway.logs import start_logging
    from gateway.process import run_gateway
    from gateway.wiring import assemble

    gateway = assemble()
    start_logging(gateway.desk.masker)
    asyncio.run(run_gateway(gateway))
