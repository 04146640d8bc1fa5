"""The socket that takes commands: a line of JSON in, an exit status and a text out."""

import asyncio
import json
from contextlib import suppress

from tests.stage.commands import Mistake

# These end when their caller does. An abandoned `wait` would swallow the next news.
_BLOCKING = ("wait", "next", "countersign")


class Server:
    def __init__(self, commands):
        self.commands = commands
        self._listener = None
        self._work, self._callers = set(), set()
        self._farewell = asyncio.get_running_loop().create_future()

    async def open(self, path):
        self._listener = await asyncio.start_unix_server(self._serve, path, limit=64 << 20)

    async def close(self):
        if self._listener:
            self._listener.close()
        for work in self._work:
            work.cancel()
        await asyncio.gather(*self._work, return_exceptions=True)

    async def say_farewell(self, text):
        """`stop` is answered last, so that everything is gone by the time it returns."""
        self._farewell.set_result(text)
        await asyncio.gather(*self._callers, return_exceptions=True)

    async def _serve(self, reader, writer):
        with suppress(ConnectionError, ValueError):
            order = json.loads(await reader.readline())
            self._callers.add(asyncio.current_task())
            self._work.add(work := asyncio.create_task(self._run(order)))
            if order["words"][0] in _BLOCKING:
                hang_up = asyncio.create_task(reader.read())
                await asyncio.wait([work, hang_up], return_when=asyncio.FIRST_COMPLETED)
                hang_up.cancel()
                work.cancel()
            await asyncio.wait([work])
            status, text = (1, "The stage has stopped.") if work.cancelled() else work.result()
            writer.write(
                json.dumps([status, await self._farewell if text is None else text]).encode()
            )
            await writer.drain()
        writer.close()

    async def _run(self, order):
        try:
            return 0, await self.commands.run(order)
        except Mistake as mistake:
            return mistake.status, str(mistake)
        except OSError as error:
            return 2, f"{error.filename}: {error.strerror}. Check the path."
        except Exception as error:
            return 1, f"The stage has a fault: {error!r}. `threads` and `log` show what was done."
