"""Changes to .env and config.yaml that leave everything else in them as it was."""

import io
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from dotenv.parser import Binding, parse_stream
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString
from ruamel.yaml.util import load_yaml_guess_indent

from core.base.errors import BadSetting, Refusal
from core.base.scratch import scratch_folder
from core.contracts.mailbox import Mailbox
from core.contracts.settings import PersonSettings
from gateway.config import read_config
from gateway.console import read_input
from storage.files import copy_owner, put_in_place

_AROUND_THE_VALUE = re.compile(
    r"""(?P<before>[^=]*=)
    (?:[ \t]*'(?:\\.|[^'\\])*' | [ \t]*"(?:\\.|[^"\\])*" | [^\r\n]*?)
    (?P<after>(?:[ \t]+\#[^\r\n]*)?\s*)""",
    re.VERBOSE | re.DOTALL,
)


def save_variables(path: Path, values: Mapping[str, str]) -> None:
    """An empty value empties a line that is there, and adds none."""
    old = _text_of(path)
    bindings = list(parse_stream(io.StringIO(old, newline="")))
    text = "".join(_line(binding, values) for binding in bindings)
    present = {binding.key for binding in bindings}
    added = "".join(
        f"{name}={_quoted(value)}\n"
        for name, value in values.items()
        if value and name not in present
    )
    if (text := _appended(text, added)) != old:
        _replace(path, text, 0o600)


def _line(binding: Binding, values: Mapping[str, str]) -> str:
    source, value = binding.original.string, values.get(binding.key or "")
    parts = _AROUND_THE_VALUE.fullmatch(source)
    if value is None or value == binding.value or parts is None:
        return source
    return f"{parts['before']}{_quoted(value)}{parts['after']}"


def _quoted(value: str) -> str:
    if re.fullmatch(r"[\w@%+=:,./-]+", value):
        return value
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"


def save_person(home: Path, handle: str, changes: Mapping[str, Any]) -> None:
    """Adds the person, or changes these keys of theirs."""

    def change(people: CommentedMap) -> None:
        key = next((key for key in people if str(key) == handle), handle)
        if people.get(key):
            people[key].update({name: _flow_style(value) for name, value in changes.items()})
        else:
            # At the end it would come after any comment that introduces the next section.
            people.insert(0, key, _flow_style(changes))

    before = read_config(home).people
    entry = before[handle].model_dump() if handle in before else {}
    person = PersonSettings.model_validate({**entry, **changes})
    _save_section(home, "people", change, {**before, handle: person})


def save_team(home: Path, changes: Mapping[str, str]) -> None:
    def change(team: CommentedMap) -> None:
        for key, text in changes.items():
            team[key] = DoubleQuotedScalarString(text) if "\n" in text else text

    _save_section(home, "team", change, read_config(home).team.model_copy(update=changes))


def save_mailbox(home: Path, name: str, mailbox: Mailbox) -> None:
    before = read_config(home).mail
    wanted = mailbox.model_dump(mode="json", exclude_unset=True)
    present = before[name].model_dump(mode="json", exclude_unset=True) if name in before else {}

    def change(boxes: CommentedMap) -> None:
        box = boxes.setdefault(name, CommentedMap())
        for key in present.keys() - wanted.keys():
            box.pop(key, None)
        box.update({k: _flow_style(v) for k, v in wanted.items() if v != present.get(k)})

    _save_section(home, "mail", change, {**before, name: mailbox})


def _save_section(
    home: Path, name: str, change: Callable[[CommentedMap], None], expected: object
) -> None:
    path, alone = home / "config.yaml", CommentedMap()
    old = _text_of(path)
    change(alone)
    refusal = Refusal(
        "config.yaml could not be changed without changing something else in it. Put this under "
        f"`{name}` yourself: {_dumped(_writer(), alone).strip()}"
    )
    try:
        text = _with_change(old, name, change) or _appended(old, _dumped(_writer(), {name: alone}))
    except YAMLError as error:
        raise refusal from error
    if not _changes_only(home, text, {name: expected}):
        raise refusal
    _replace(path, text, path.stat().st_mode & 0o777 if old else 0o600)


def _with_change(old: str, name: str, change: Callable[[CommentedMap], None]) -> str | None:
    """None if the file has no such section."""
    yaml, plain = _writer(), old.replace("\r\n", "\n")
    document = yaml.load(plain)
    if not document or name not in document:
        return None
    document[name] = document[name] or CommentedMap()
    change(document[name])
    _, indent, dash = load_yaml_guess_indent(plain)
    nested = re.search(r"^[^\s#].*:[ \t]*(?:#.*)?\n(?:[ \t]*(?:#.*)?\n)*( +)\w", plain, re.M)
    yaml.indent(len(nested[1]) if nested else 2, max(indent or 0, (dash or 0) + 2), dash or 0)
    text = _dumped(yaml, document)
    if start := re.match(r"(?:[ \t]*(?:#.*)?\n)*---.*\n", plain):
        text = start[0] + text.removeprefix(start[0].rpartition("---")[0])
    return text.replace("\n", _line_end(old))


def _changes_only(home: Path, text: str, expected: Mapping[str, object]) -> bool:
    """YAML's anchors can make one entry stand for several, so the result is read back."""
    with scratch_folder(home, home) as folder:
        (folder / "config.yaml").write_bytes(text.encode())
        try:
            after = read_config(folder)
        except BadSetting:
            return False
    return after.model_dump() == read_config(home).model_copy(update=expected).model_dump()


def _writer() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 10_000
    return yaml


def _flow_style(value: Any) -> Any:
    if not isinstance(value, Mapping | list):
        return value
    flowing = CommentedMap(value) if isinstance(value, Mapping) else CommentedSeq(value)
    flowing.fa.set_flow_style()
    return flowing


def _dumped(yaml: YAML, document: Any) -> str:
    text = io.StringIO()
    yaml.dump(document, text)
    return text.getvalue()


def _text_of(path: Path) -> str:
    return read_input(path) if path.exists() else ""


def _line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _appended(text: str, lines: str) -> str:
    gap = "\n" if text and lines and not text.endswith("\n") else ""
    return text + (gap + lines).replace("\n", _line_end(text))


def _replace(path: Path, text: str, mode: int) -> None:
    """Atomic. If `path` is a symlink, its target is replaced."""
    target = path.resolve()
    with scratch_folder(target.parent, path.parent) as folder:
        draft = folder / target.name
        draft.write_bytes(text.encode())
        draft.chmod(mode)
        copy_owner(target, draft)
        put_in_place(draft, target)
