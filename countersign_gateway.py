"""Starts the `countersign` command with our own packages, whatever else has their names.

`core`, `storage` and `gateway` are common names, and `PYTHONPATH` comes before what is installed.
"""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

_PACKAGES = ("adapters", "core", "crews", "gateway", "storage")
# Importing pathlib would double the time of `--help`.
_HERE = os.path.dirname(__file__)  # noqa: PTH120


class _OwnPackages:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [_HERE]) if name in _PACKAGES else None


def main() -> None:
    sys.meta_path.insert(0, _OwnPackages)
    if sys.argv[1:2] == ["hook"] and not {"--help", "-h"} & {*sys.argv}:
        # It runs before each of an agent's tool calls, and must answer even to bad flags.
        from gateway.hook import answer_hook

        sys.exit(answer_hook(sys.argv[2:]))
    from gateway.cli.main import main

    main()
