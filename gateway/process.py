"""`countersign run`: the web server, the chats and the jobs. And `worker`: missions only."""

import asyncio
import logging
import signal
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext

import uvicorn

from core.errors import BadSetting, Refusal
from core.health import note_platforms
from core.leaders_rules import require_a_model_like_the_leader
from core.receipts.keys import ready_to_sign, require_listed_key
from core.retention.tidying import plan_tidying
from core.shelving import keep_in_step
from core.wording import counted
from gateway.banner import banner, settings_warnings
from gateway.environment import WebAddress
from gateway.leading import WITHOUT_THE_LOCK, take_turns
from gateway.logs import wants_json
from gateway.supervision import Connection
from gateway.web.app import build_app
from gateway.wiring import Gateway, closing
from gateway.working import beside, working
from storage.locks import LockHeld, holding

log = logging.getLogger(__name__)


class _WebServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The gateway handles the signals, because more than the web server has to stop."""
        yield


async def run_gateway(gateway: Gateway) -> None:
    alone = nullcontext() if gateway.desk.db.shared else holding(gateway.lock_file, patience=0.5)
    try:
        with alone, _listening(gateway.web) as listener:
            async with closing(gateway):
                await _serve(gateway, listener)
    except LockHeld as error:
        raise Refusal(
            f"Another gateway is running on {gateway.home}. Stop it first, or set "
            "COUNTERSIGN_HOME to another folder."
        ) from error


async def run_worker(gateway: Gateway) -> None:
    desk = gateway.desk
    async with closing(gateway):
        await desk.read(require_listed_key)
        await desk.read(require_a_model_like_the_leader)
        async with _in_step(gateway), working(desk, leading=False):
            stop = _set_by_signals()
            for warning in desk.crews.problems().values():
                log.warning("%s", warning)
            log.info(
                "Working for %s, on up to %s at a time.",
                desk.db.place,
                counted(desk.rules.limits.concurrency, "mission"),
            )
            await stop.wait()
            log.info("Stopping. Another process goes on with what is unfinished.")


@asynccontextmanager
async def _in_step(gateway: Gateway) -> AsyncIterator[None]:
    """With the crews and skills that other machines save. No job starts before they are here."""
    if not gateway.desk.db.shared:
        yield
        return
    caught_up = asyncio.Event()
    async with beside(keep_in_step(gateway.desk, gateway.home, caught_up)):
        await caught_up.wait()
        yield


def _set_by_signals() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


def _listening(web: WebAddress) -> socket.socket:
    family = socket.AF_INET6 if ":" in web.host else socket.AF_INET
    try:
        listener = socket.create_server((web.host, web.port), family=family)
        # Otherwise a page's body waits 40 ms for the acknowledgement of its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    except OSError as error:
        raise BadSetting(
            f"Cannot listen on {web.host}:{web.port}: {str(error.strerror).split(' (')[0]}. "
            "Set COUNTERSIGN_LISTEN to a free HOST:PORT."
        ) from error


async def _serve(gateway: Gateway, listener: socket.socket) -> None:
    desk = gateway.desk
    await desk.write(ready_to_sign)
    stop = _set_by_signals()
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

    async def talk() -> None:
        await desk.write(note_platforms)
        async with asyncio.TaskGroup() as chats:
            for connection in connections:
                # An adapter serves one connection, so a later turn at leading needs new ones.
                adapter = adapters.pop(0) if adapters else await connection.build()
                chats.create_task(connection.run(adapter))

    desk.standing_by = WITHOUT_THE_LOCK if desk.db.shared else None
    async with _in_step(gateway), working(desk, leading=not desk.db.shared):
        await _greet(gateway)
        await desk.write(plan_tidying)
        async with asyncio.TaskGroup() as group:
            group.create_task(server.serve([listener]))
            duty = group.create_task(take_turns(desk, talk) if desk.db.shared else talk())
            await stop.wait()
            log.info("Stopping. Unfinished work goes on at the next start.")
            server.should_exit = True
            await asyncio.gather(*(connection.finish_sending() for connection in connections))
            duty.cancel()


async def _greet(gateway: Gateway) -> None:
    if not wants_json(gateway.env):
        print(await gateway.desk.write(banner, gateway), flush=True)
        return
    # The banner has a sign-in link, which must not reach a log collector.
    log.info("Countersign is running at %s. `countersign login` signs in.", gateway.web.base_url)
    for warning in await gateway.desk.read(settings_warnings):
        log.warning("%s", warning)
