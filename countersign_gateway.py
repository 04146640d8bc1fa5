"""Starts the `countersign` command with our own packages, whatever else has their names.

`core`, `storage` and `gateway` are common names, and `PYTHONPATH` comes before what is installed.
"""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

_PACKAGES = ("adapters", "core", "crews", "gateway", "storage")


class _OwnPackages:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        here = str(Path(__file__).parent)
        return PathFinder.find_spec(name, [here]) if name in _PACKAGES else None


def main() -> None:
    sys.meta_path.insert(0, _OwnPackages)
    from gateway.cli.main import main

    main()
