"""YAML as people mean it, with the line of every key.

The library's own loader reads `0123` and `3.10` as numbers and `2027-03-01` as a date, and it sets
no limit on what aliases unfold into. So only its parser is used.
"""

import io
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import Reader

from core.base.decoding import decode

LARGEST_FILE = 1_000_000
DEEPEST = 40
MOST_VALUES = 200_000

KeyPath = tuple[str | int, ...]

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,29}")
_FRACTION = re.compile(r"-?(?:0|[1-9][0-9]{0,29})\.[0-9]+")
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_BACKSLASH = "a backslash stands in double quotes. Use single quotes."
_TOO_DEEP = f"this is nested more than {DEEPEST} deep. Flatten it."
_ODD_SPACE = "this line has a no-break space, as pasted text often does. Use plain spaces."
_QUOTE_IT = "Put quotes around text that starts with a sign such as {, [, *, @ or %, or has ': '."


class BadYaml(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


class _Fraction(float):
    """Where text is wanted, 3.10 must not become 3.1."""

    written: str

    def __new__(cls, written: str) -> Self:
        number = super().__new__(cls, written)
        number.written = written
        return number

    def __getnewargs__(self) -> tuple[str]:  # type: ignore[override]
        return (self.written,)

    def __str__(self) -> str:
        return self.written


class _TabsAsSpaces(Reader):
    """YAML allows a tab after a colon or before a comment. The library's scanner refuses it."""

    @cached_property
    def _spaced(self) -> str:
        return re.sub(r"[^ \t\n].*", lambda rest: rest[0].replace("\t", " "), self.buffer)

    def peek(self, index: int = 0) -> str:
        # The scanner decides by this, but takes values from the buffer, which keeps its tabs.
        return self._spaced[self.pointer + index]


def spelled(path: KeyPath) -> str:
    """A list's items count from 1, as a reader counts them."""
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in path)
    return re.sub(r"\s", " ", "".join(parts).removeprefix("."))[:200] or "the file"


def yaml_text(value: Any) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    # Where it wraps a quoted text, the library sometimes adds a space to it.
    yaml.default_flow_style, yaml.width = False, sys.maxsize
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(value, text)
    return text.getvalue()


class Reading:
    """The values of one file. Raises `BadYaml`."""

    def __init__(self, data: bytes) -> None:
        self.lines: dict[KeyPath, int] = {}
        self.blocks: dict[KeyPath, int] = {}
        """The first line of each text that was written after `|`."""
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._count = self._depth = 0
        self._events = _parsed(_decoded(data))
        self.value = self._document()

    def _document(self) -> Any:
        value = None
        for event in self._events:
            if isinstance(event, events.DocumentStartEvent):
                self.lines.setdefault((), _line(event))
                found = self._value(next(self._events), ())
                if value is not None and found is not None:
                    raise BadYaml(_line(event), "a second document starts here. Remove the ---.")
                value = value if found is None else found
        return value

    def _value(self, event: Any, path: KeyPath) -> Any:
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                problem = f"{spelled(path)} refers to an anchor that is not above it. {_QUOTE_IT}"
                raise BadYaml(_line(event), problem)
            value, count, depth = self._anchors[event.anchor]
            self._grow(event, count, len(path) + depth)
            return value
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise BadYaml(_line(event), f"{spelled(path)} starts with !. Put quotes around it.")
        count, outer, self._depth = self._count, self._depth, 0
        self._grow(event, 1 + len(getattr(event, "value", "")) // 50, len(path))
        if isinstance(event, events.MappingStartEvent):
            value = self._mapping(path)
        elif isinstance(event, events.SequenceStartEvent):
            value = self._list(path)
        else:
            value = event.value if event.style or event.tag else _plain(event.value)
            if event.style == "|":
                self.blocks[path] = _line(event) + 1
        if event.anchor:
            self._anchors[event.anchor] = (value, self._count - count, self._depth - len(path))
        self._depth = max(self._depth, outer)
        return value

    def _grow(self, event: Any, count: int, depth: int) -> None:
        self._count += count
        self._depth = max(self._depth, depth)
        if depth > DEEPEST:
            raise BadYaml(_line(event), _TOO_DEEP)
        if self._count > MOST_VALUES:
            problem = f"the file unfolds into more than {MOST_VALUES:,} values. Use fewer aliases."
            raise BadYaml(_line(event), problem)

    def _list(self, path: KeyPath) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), events.SequenceEndEvent):
            self.lines[*path, len(items)] = _line(event)
            items.append(self._value(event, (*path, len(items))))
        return items

    def _mapping(self, path: KeyPath) -> dict[str, Any]:
        found: dict[str, Any] = {}
        while not isinstance(key := next(self._events), events.MappingEndEvent):
            if not isinstance(key, events.ScalarEvent):
                raise BadYaml(_line(key), f"{spelled(path)} cannot be read. {_QUOTE_IT}")
            if "\xa0" in key.value:
                raise BadYaml(_line(key), _ODD_SPACE)
            inner = (*path, key.value)
            if key.value in found:
                problem = f"{spelled(inner)} is also on line {self.lines[inner]}. Keep one."
                raise BadYaml(_line(key), problem)
            self.lines[inner] = _line(key)
            found[key.value] = self._value(next(self._events), inner)
        merged = found.pop("<<", [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                raise BadYaml(self.lines[*path, "<<"], "<< must name an anchor of keys and values.")
            found = base | found
        return found


def _parsed(text: str) -> Iterator[Any]:
    # The optional C parser is old, and refuses a colon between brackets, as in [slack:U1].
    yaml = YAML(typ="safe", pure=True)
    yaml.Reader = _TabsAsSpaces
    line = 1
    try:
        for event in yaml.parse(text):
            line = _line(event)
            if _SURROGATE.search(getattr(event, "value", "")):
                raise BadYaml(line, _BACKSLASH)
            yield event
    except MarkedYAMLError as error:
        raise _explained(error, text.split("\n")) from error
    # The library lets these out for an escape beyond Unicode, and for a version it does not know.
    except (ValueError, OverflowError) as error:
        raise BadYaml(line, _BACKSLASH) from error
    except AssertionError as error:
        raise BadYaml(line, "the %YAML line names an unknown version. Remove it.") from error


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _plain(text: str) -> Any:
    if _INTEGER.fullmatch(text):
        return int(text)
    return _Fraction(text) if _FRACTION.fullmatch(text) else _WORDS.get(text.lower(), text)


def _decoded(data: bytes) -> str:
    if len(data) > LARGEST_FILE:
        raise BadYaml(1, f"the file is larger than {LARGEST_FILE // 1_000_000} MB. Shorten it.")
    try:
        text = decode(data, strict=True).text
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadYaml(line, "this is not UTF-8 text. Save the file as UTF-8.") from error
    text = re.sub("\r\n?", "\n", text)
    if control := _CONTROL.search(text):
        problem = f"there is a control character here (U+{ord(control[0]):04X}). Remove it."
        raise BadYaml(text.count("\n", 0, control.start()) + 1, problem)
    return text


def _explained(error: MarkedYAMLError, lines: list[str]) -> BadYaml:
    """The line itself is never quoted: it may hold a secret that was pasted in by mistake."""
    at = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    opened = error.context_mark.line if error.context_mark else at
    context, problem = error.context or "", error.problem or ""
    if re.match(r" *\t", lines[at]):
        return BadYaml(at + 1, "this line is indented with a tab. Use spaces.")
    if lines[at].startswith("```"):
        return BadYaml(at + 1, "``` is Markdown's mark around an example. Remove this line.")
    for number in range(max(0, min(opened, at - 1)), at + 1):
        if re.match(r" *(-|[\w-]+:)?\xa0", lines[number]):
            return BadYaml(number + 1, _ODD_SPACE)
    if "escape" in problem or "hexdecimal" in problem:
        return BadYaml(at + 1, _BACKSLASH)
    if "quoted scalar" in context:
        return BadYaml(opened + 1, "a quote is opened here and never closed.")
    if "flow" in context:
        return BadYaml(opened + 1, f"a bracket or comma is missing. {_QUOTE_IT}")
    if "simple key" in context:
        return BadYaml(opened + 1, "this line needs a colon and a space after its key.")
    return BadYaml(at + 1, f"this line cannot be read. Check its indentation. {_QUOTE_IT}")
