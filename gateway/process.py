"""`countersign run`: the web server, the chats and the jobs, until a signal stops them."""

import asyncio
import logging
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from core.errors import BadSetting, Refusal
from core.retention.tidying import plan_tidying
from gateway.banner import banner
from gateway.environment import WebAddress
from gateway.supervision import Connection
from gateway.web.app import build_app
from gateway.wiring import Gateway, closing
from gateway.working import working
from storage.locks import LockHeld, holding

log = logging.getLogger(__name__)


class _WebServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The gateway handles the signals, because more than the web server has to stop."""
        yield


async def run_gateway(gateway: Gateway) -> None:
    try:
        with holding(gateway.lock_file, patience=0.5), _listening(gateway.web) as listener:
            async with closing(gateway):
                await _serve(gateway, listener)
    except LockHeld as error:
        raise Refusal(
            f"Another gateway is running on {gateway.home}. Stop it first, or set "
            "COUNTERSIGN_HOME to another folder."
        ) from error


def _listening(web: WebAddress) -> socket.socket:
    family = socket.AF_INET6 if ":" in web.host else socket.AF_INET
    try:
        return socket.create_server((web.host, web.port), family=family)
    except OSError as error:
        raise BadSetting(
            f"Cannot listen on {web.host}:{web.port}: {str(error.strerror).split(' (')[0]}. "
            "Set COUNTERSIGN_LISTEN to a free HOST:PORT."
        ) from error


async def _serve(gateway: Gateway, listener: socket.socket) -> None:
    desk, stop = gateway.desk, asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    connections = [Connection(desk, name, gateway.env) for name in sorted(desk.switched_on)]
    adapters = [await connection.build() for connection in connections]
    settings = uvicorn.Config(
        build_app(gateway, stop),
        log_config=None,
        access_log=False,
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=1,
    )
    server = _WebServer(settings)
    async with working(desk):
        print(await desk.write(banner, gateway), flush=True)
        await desk.write(plan_tidying)
        async with asyncio.TaskGroup() as group:
            group.create_task(server.serve([listener]))
            chats = [
                group.create_task(c.run(a)) for c, a in zip(connections, adapters, strict=True)
            ]
            await stop.wait()
            log.info("Stopping. Unfinished work goes on at the next start.")
            server.should_exit = True
            await asyncio.gather(*(connection.finish_sending() for connection in connections))
            for chat in chats:
                chat.cancel()
