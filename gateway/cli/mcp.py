"""countersign mcp"""

import asyncio
from importlib.util import find_spec

from core.base.errors import BadSetting, needs_extra
from gateway.cli.shell import new_app

app = new_app()


@app.command()
def mcp() -> None:
    """Serve MCP on standard input and output, so that an agent can ask the team for approval."""
    if find_spec("mcp") is None:
        raise BadSetting(needs_extra("This", "mcp"))
    from gateway.mcp_server import serve_mcp
    from gateway.wiring import assemble

    asyncio.run(serve_mcp(assemble()))
