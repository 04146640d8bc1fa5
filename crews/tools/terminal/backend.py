"""What a sandbox does for `terminal_exec`. Each is made for one command, and keeps nothing."""

import asyncio
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from core.base.errors import needs_extra
from core.base.wording import listing
from crews.tools.terminal.execution import Execution
from crews.tools.terminal.settings import TerminalSettings

REMOVAL_SECONDS = 30
WORK = "/tmp/work"
RESULT = "/tmp/result"
_INPUT = "/tmp/input"
T = TypeVar("T")
log = logging.getLogger(__name__)


class SandboxFailed(Exception):
    """The reason, in the sandbox's own words."""


class Backend(ABC):
    place = "in a Linux sandbox with no network"
    """Tells the model where it is. Continues "Run a shell command"."""
    remedy: str

    def __init__(self, settings: TerminalSettings, home: Path, env: Mapping[str, str]) -> None:
        self.settings = settings
        self.home = home
        self.env = env

    @abstractmethod
    def missing(self) -> str:
        """What is missing and the remedy, found without starting a process."""

    @abstractmethod
    async def run(self, execution: Execution) -> None:
        """However it ends, the sandbox is removed. May raise `SandboxFailed`."""

    def explain(self, reason: str) -> str:
        """For a script that did not reach its end."""
        return f"The sandbox did not work ({reason[-300:] or 'it ended early'}). {self.remedy}"


class LibraryBackend(Backend):
    """One whose library is in an extra, which has the back end's name."""

    library: str
    variables: tuple[str, ...] = ()
    ambient: tuple[str, ...] = ()
    """Variables that the library reads only from the real environment, which lacks `.env`."""

    def missing(self) -> str:
        name = self.settings.backend
        if not find_spec(self.library.partition(".")[0]):
            return needs_extra(f"The {name} sandbox", name)
        if unset := [variable for variable in self.variables if variable not in self.env]:
            return f"The {name} sandbox needs {listing(unset)}. Add that to .env."
        return ""

    async def load(self) -> None:
        os.environ.update({name: self.env[name] for name in self.ambient if name in self.env})
        # An import takes up to a second, in which the event loop would stand still.
        await asyncio.to_thread(import_module, self.library)


@asynccontextmanager
async def temporary(
    create: Awaitable[T], remove: Callable[[T], Awaitable[object]]
) -> AsyncIterator[T]:
    """Removes the sandbox at the end, even if that comes while it is still being made."""
    creating = asyncio.ensure_future(create)
    try:
        yield await asyncio.shield(creating)
    finally:
        try:
            async with asyncio.timeout(REMOVAL_SECONDS):
                with suppress(Exception):
                    await creating
                if not creating.exception():
                    await remove(creating.result())
        except Exception as error:
            # The command's result is good all the same.
            log.warning("A sandbox was not removed, and stays until it expires: %r", error)


def through_files(execution: Execution) -> list[str]:
    """For a service whose streams carry only text: `upload` the input, then fetch `RESULT`."""
    # The last line tells the script that the gateway is not gone.
    redirect = f'{{ cat {_INPUT}.*; echo; }} | "$@" >{RESULT}'
    return ["sh", "-c", redirect, "sandbox", *execution.argv(WORK)]


async def upload(execution: Execution, write: Callable[[str, bytes], Awaitable[None]]) -> None:
    number = 0
    async for piece in execution.input(8 << 20):
        await write(f"{_INPUT}.{number:06}", piece)
        number += 1
