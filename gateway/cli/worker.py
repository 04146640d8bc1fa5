"""countersign worker"""

import asyncio

from gateway.cli.shell import new_app

app = new_app()


@app.command()
def worker() -> None:
    """Run missions for a gateway, through the PostgreSQL database that both use.

    It needs the gateway's settings, crews and signing.key. It connects to no chat and serves no
    pages. Start as many as you like, on any machines.
    """
    from core.base.errors import BadSetting
    from gateway.environment import DATABASE_URL, home_path, read_environment
    from gateway.process import run_worker
    from gateway.wiring import assemble

    if DATABASE_URL not in read_environment(home_path())[0]:
        raise BadSetting(
            f"A worker needs PostgreSQL. Set {DATABASE_URL} as for the gateway; "
            "`countersign db copy --to URL` moves a SQLite home there."
        )
    asyncio.run(run_worker(assemble(serving=True)))
