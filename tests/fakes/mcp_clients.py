"""The SDK's client, connected to the proxy by each of its routes."""

from contextlib import asynccontextmanager
from urllib.parse import urlencode

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from tests.fakes.gateway import COMMAND, inherited_env


def _client(transport, name, options):
    about = types.Implementation(name=name, version="1")
    return Client(transport, client_info=about, cache=None, **options)


def _command(env, query):
    flags = [word for name, value in query.items() for word in (f"--{name}", value)]
    return StdioServerParameters(command=COMMAND, args=["mcp", "--proxy", *flags], env=env)


def on_stdio(gateway, query, name="agent", **options):
    """It has the home folder, and none of the gateway's tokens or lists."""
    gateway.write_config()
    names = ("COUNTERSIGN_HOME", "COUNTERSIGN_DATABASE_URL")
    env = inherited_env() | {one: gateway.env[one] for one in names if one in gateway.env}
    return _client(_command(env, query), name, options)


def elsewhere(gateway, token):
    """The environment of a machine with no home folder."""
    remote = {"COUNTERSIGN_URL": gateway.url, "COUNTERSIGN_TOKEN": token}
    return inherited_env() | remote | {"COUNTERSIGN_HOME": str(gateway.home.with_name("absent"))}


def from_elsewhere(gateway, token, query, name="agent", **options):
    return _client(_command(elsewhere(gateway, token), query), name, options)


@asynccontextmanager
async def over_http(gateway, token, query, name="agent", **options):
    headers, url = {"Authorization": f"Bearer {token}"}, f"{gateway.url}/mcp?{urlencode(query)}"
    async with (
        httpx2.AsyncClient(headers=headers, timeout=120) as http,
        _client(streamable_http_client(url, http_client=http), name, options) as client,
    ):
        yield client


async def new_token(gateway, name="coder", *flags):
    created = await gateway.cli("tokens", "create", name, *flags)
    assert created.status == 0, created.err
    return created.out.strip()


def text_of(result):
    return "\n".join(block.text for block in result.content if block.type == "text")
