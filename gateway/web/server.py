"""The web server."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

import uvicorn

from gateway.web.app import build_app
from gateway.wiring import Gateway


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The gateway handles the signals, because more than the web server has to stop."""
        yield


async def serve(
    gateway: Gateway, listener: socket.socket, stop: asyncio.Event, started: datetime
) -> None:
    settings = uvicorn.Config(
        build_app(gateway, stop, started),
        log_config=None,
        access_log=False,
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=1,
    )
    server = _Server(settings)
    async with asyncio.TaskGroup() as group:
        group.create_task(server.serve([listener]))
        await stop.wait()
        server.should_exit = True
