"""What every fake shares: a loopback HTTP server, and waiting for a condition."""

import asyncio
import inspect

from aiohttp import web

PATIENCE = 60


async def until(condition, describe=lambda: ""):
    """Return the first true value of `condition`, which may be async."""
    deadline = asyncio.get_running_loop().time() + PATIENCE
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        if asyncio.get_running_loop().time() > deadline:
            raise AssertionError(f"The condition never came true.\n{describe()}")
        await asyncio.sleep(0.01)


class FakeServer:
    """Use as `async with`. Subclasses add their routes in `routes`."""

    port = 0

    def routes(self, router):
        raise TypeError(f"{type(self).__name__} has no routes")

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    async def start(self):
        """Start listening; after `stop`, on the same port again."""
        app = web.Application(client_max_size=64 << 20)
        self.routes(app.router)
        self._runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.05, handler_cancellation=True
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, reuse_address=True).start()
        self.port = self._runner.addresses[0][1]

    async def stop(self):
        """Cut every connection and refuse new ones. The fake keeps its state."""
        await self._runner.cleanup()

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *error):
        await self.stop()
