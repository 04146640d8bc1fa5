"""`countersign run`: the web server, the chats, the jobs and leader election. And `worker`."""

import asyncio
import logging
import socket
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager, nullcontext
from datetime import datetime
from functools import partial
from importlib import import_module
from typing import Any

from core.base.errors import BadSetting, Refusal
from core.base.wording import counted
from core.contracts.context import AppContext
from core.inbox.joining import wait_for_rest_of_albums
from core.outbox.health import note_platforms
from core.people.directory import store_directory
from core.receipts.keys import ready_to_sign, require_listed_key
from core.runtime.clock import watch_clock
from core.runtime.shared_config import publish_config, require_a_model_like_the_leader
from core.services.retention.cleanup import schedule_cleanup
from gateway.banner import banner, settings_warnings
from gateway.connections import CONNECTING, Connection
from gateway.environment import GATEWAY_LOCK, WebAddress
from gateway.hook_access import hook_access
from gateway.logs import wants_json
from gateway.mailboxes import keep_watching
from gateway.wiring import Gateway, closing, stop_on_signals
from gateway.worker import leaders_runner, running_jobs
from storage.files import LockHeld, holding

log = logging.getLogger(__name__)
_WITHOUT_THE_LOCK = "Standing by. This gateway does not hold the lock."
_ANOTHER_LEADS = "Standing by. Another gateway has the chats; this one takes over if it stops."


async def run_gateway(gateway: Gateway) -> None:
    alone = nullcontext() if gateway.ctx.db.shared else holding(gateway.lock_file, timeout=0.5)
    try:
        with alone, _listen(gateway.web) as listener, hook_access(gateway.home, gateway.web):
            async with closing(gateway):
                await _serve(gateway, listener)
    except LockHeld as error:
        raise Refusal(
            f"Another gateway is running on {gateway.home}. Stop it first, or set "
            "COUNTERSIGN_HOME to another folder."
        ) from error


async def run_worker(gateway: Gateway) -> None:
    ctx = gateway.ctx
    async with closing(gateway):
        await ctx.read(require_listed_key)
        await ctx.read(require_a_model_like_the_leader)
        async with _chores(gateway), running_jobs(ctx, leading=False):
            stop = stop_on_signals()
            for warning in ctx.services.crews.problems().values():
                log.warning("%s", warning)
            log.info(
                "Working for %s, on up to %s at a time.",
                ctx.db.place,
                counted(ctx.settings.limits.concurrency, "mission"),
            )
            await stop.wait()
            log.info("Stopping. Another process goes on with what is unfinished.")


def _chores(gateway: Gateway) -> AbstractAsyncContextManager[object]:
    if not gateway.ctx.db.shared:
        return nullcontext()
    from gateway.chores import running_chores

    return running_chores(gateway.ctx, gateway.home)


def _listen(web: WebAddress) -> socket.socket:
    family = socket.AF_INET6 if ":" in web.host else socket.AF_INET
    try:
        listener = socket.create_server((web.host, web.port), family=family, backlog=2048)
        # Otherwise a page's body waits 40 ms for the acknowledgement of its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    except OSError as error:
        raise BadSetting(
            f"Cannot listen on {web.host}:{web.port}: {str(error.strerror).split(' (')[0]}. "
            "Set COUNTERSIGN_LISTEN to a free HOST:PORT."
        ) from error


async def _serve(gateway: Gateway, listener: socket.socket) -> None:
    ctx = gateway.ctx
    await ctx.write(ready_to_sign)
    if not (ctx.db.shared and await asyncio.to_thread(ctx.db.is_held, GATEWAY_LOCK)):
        await ctx.db.write(partial(store_directory, ctx.settings))
    if not ctx.db.shared:
        # Before any job runs, which would go by the platforms of the last start.
        await ctx.write(note_platforms)
    stop, started = stop_on_signals(), ctx.db.clock()
    connections = [Connection(ctx, name, gateway.env) for name in sorted(ctx.settings.switched_on)]
    adapters = [await connection.build() for connection in connections]
    ctx.live.mail_outages.update({box.address: CONNECTING for box in ctx.settings.mail.values()})

    async def run_chats() -> None:
        await ctx.write(note_platforms)
        async with asyncio.TaskGroup() as chats:
            for connection in connections:
                # An adapter serves one connection, so a later turn at leading needs new ones.
                adapter = adapters.pop(0) if adapters else await connection.build()
                chats.create_task(connection.run(adapter))
            for name in ctx.settings.mail:
                chats.create_task(keep_watching(ctx, name, gateway.env))

    ctx.live.standing_by = _WITHOUT_THE_LOCK if ctx.db.shared else None
    async with _chores(gateway), running_jobs(ctx, leading=not ctx.db.shared):
        await _announce_start(gateway)
        await ctx.write(schedule_cleanup)
        async with asyncio.TaskGroup() as group:
            group.create_task(_serve_web(gateway, listener, stop, started))
            task = group.create_task(
                _run_election(ctx, run_chats) if ctx.db.shared else run_chats()
            )
            await stop.wait()
            log.info("Stopping. Unfinished work goes on at the next start.")
            await asyncio.gather(*(connection.finish_sending() for connection in connections))
            task.cancel()


async def _serve_web(
    gateway: Gateway, listener: socket.socket, stop: asyncio.Event, started: datetime
) -> None:
    """A gateway that nobody visits does without the web server's memory."""
    loop, visited = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(listener, visited.set)
    waits = [asyncio.create_task(event.wait()) for event in (visited, stop)]
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    finally:
        loop.remove_reader(listener)
        for wait in waits:
            wait.cancel()
    if visited.is_set():
        server = await asyncio.to_thread(import_module, "gateway.web.server")
        await server.serve(gateway, listener, stop, started)


async def _announce_start(gateway: Gateway) -> None:
    if not wants_json(gateway.env):
        print(await gateway.ctx.write(banner, gateway), flush=True)
        return
    # The banner has a sign-in link, which must not reach a log collector.
    log.info("Countersign is running at %s. `countersign login` signs in.", gateway.web.base_url)
    for warning in await gateway.ctx.read(settings_warnings):
        log.warning("%s", warning)


async def _run_election(
    ctx: AppContext, run_chats: Callable[[], Coroutine[Any, Any, None]]
) -> None:
    """On a shared database, only the lock's holder runs the chats and their jobs."""

    def stand_by() -> None:
        if ctx.live.standing_by != _ANOTHER_LEADS:
            log.info(_ANOTHER_LEADS)
        ctx.live.standing_by = _ANOTHER_LEADS

    while True:
        async with ctx.db.holding(GATEWAY_LOCK, stand_by) as lost, asyncio.TaskGroup() as group:
            log.info("This gateway leads now.")
            await ctx.write(publish_config)
            await ctx.write(wait_for_rest_of_albums)
            work = (watch_clock(ctx), leaders_runner(ctx).run(), run_chats())
            tasks = [group.create_task(one) for one in work]
            ctx.live.standing_by = None
            await lost.wait()
            log.warning("The gateway's lock is lost. Leaving the chats until it is ours again.")
            ctx.live.standing_by = _WITHOUT_THE_LOCK
            for task in tasks:
                task.cancel()
        ctx.live.connected.clear()
        ctx.live.outages.update(dict.fromkeys(ctx.settings.switched_on, CONNECTING))
