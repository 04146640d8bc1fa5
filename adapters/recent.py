"""A mapping that forgets its oldest entries."""

from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Recent(dict[Key, Value]):
    def __init__(self, size: int = 2000) -> None:
        self._size = size

    def put(self, key: Key, value: Value) -> None:
        self[key] = value
        if len(self) > self._size:
            del self[next(iter(self))]
