"""Keeps libraries from loading the parts of themselves that no command of ours uses."""

import os
import sys
from importlib import import_module
from types import ModuleType
from typing import Any


class _UvicornsCommand(ModuleType):
    """uvicorn takes its server from its command's module, which brings click and a reloader."""

    def __getattr__(self, name: str) -> Any:
        if name == "Server":
            return import_module("uvicorn.server").Server
        if name not in ("main", "run"):
            raise AttributeError(name)

        def call(*given: Any, **named: Any) -> Any:
            if sys.modules[self.__name__] is self:
                del sys.modules[self.__name__]
            return getattr(import_module(self.__name__), name)(*given, **named)

        return call


def skip_unused_imports() -> None:
    # httpx loads a command line of its own if it can, and with it 4 MB of other packages.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    sys.modules.setdefault("uvicorn.main", _UvicornsCommand("uvicorn.main"))
    # pydantic would read the metadata of every installed package, in search of its plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # aiohttp keeps only its lists of hooks in these, and the compiled kind takes 1 MB.
    os.environ.setdefault("FROZENLIST_NO_EXTENSIONS", "1")
