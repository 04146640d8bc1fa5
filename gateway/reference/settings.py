"""docs/settings.md"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from core.base.wording import listing
from gateway.config import Config
from gateway.variables import VARIABLES

_OPENING = """\
# Settings

The home folder, `~/.countersign` unless `COUNTERSIGN_HOME` names another, holds `config.yaml` and
`.env`. Both are optional. **Restart the gateway after changing either.** Secrets go in `.env` or
in the real environment, which wins. A mistake stops the start with exit status 2 and names its key.
So does a misnamed file, such as `config.yml` or `.env.txt`, a near miss of a `COUNTERSIGN_`
variable, and any unknown one in `.env`.

## config.yaml

A duration is a number and `s`, `m`, `h` or `d`. An address is `PLATFORM:CHAT`, such as
`slack:C0DEV` or `sms:+14155550123`, or `telegram:CHAT/TOPIC`; `whoami` in a chat shows its address.
Reports can also go to `email:ADDRESS` and `notify:NAME`. Below, a word in capitals stands for a
name of yours.\
"""
_PLACEHOLDERS = {"channels": "ADDRESS", "approvals": "KIND", "headers": "URL", "symbols": "SYMBOL"}
_HEADS = ["Key", "Default", "Meaning"]
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def settings_page() -> Iterator[str]:
    yield _OPENING
    fields = Config.model_fields
    plain = [name for name, field in fields.items() if not _model_in(field.annotation)]
    yield _table(_HEADS, (_row(name, fields[name]) for name in plain))
    described: dict[type[BaseModel], str] = {}
    # A kind of section is spelled out where it stands at the top, and pointed to from elsewhere.
    for name, field in fields.items():
        if model := _model_in(field.annotation):
            described[model] = _path(name, field)
    for name, field in fields.items():
        if model := _model_in(field.annotation):
            yield f"### {name}"
            if about := f"{field.description or ''} {_choices(field.annotation)}".strip():
                yield about
            yield _table(_HEADS, _rows(_path(name, field), model, described))
    yield "## Environment variables"
    for heading, variables in VARIABLES.items():
        yield f"### {heading}"
        rows = ([", ".join(f"`{n}`" for n in names.split()), t] for names, t in variables.items())
        yield _table(["Variable", "Meaning"], rows)


def _path(key: str, field: FieldInfo) -> str:
    keyed = get_origin(field.annotation) is dict
    return f"{key}.{_PLACEHOLDERS.get(key.rpartition('.')[2], 'NAME')}" if keyed else key


def _rows(
    path: str, model: type[BaseModel], described: dict[type[BaseModel], str]
) -> Iterator[list[str]]:
    if model.model_config.get("extra") == "allow":
        yield [f"`{path}.PLATFORM`", "", model.__doc__ or ""]
    for name, field in model.model_fields.items():
        key, inner = f"{path}.{field.alias or name}", _model_in(field.annotation)
        if inner in described and inner:
            default = "required" if field.is_required() else ""
            yield [f"`{key}`", default, f"{field.description or ''} As `{described[inner]}`."]
            continue
        if not inner:
            yield _row(key, field)
            continue
        # A nested section that repeats its parent's keys names them, and describes only its own.
        same = [n for n, f in inner.model_fields.items() if _alike(f, model.model_fields.get(n))]
        row, nested = _row(key, field), _path(key, field)
        if not all(f"`{n}`" in row[2] for n in same):
            row[2] += f" Each also takes {listing([f'`{n}`' for n in same], 'and')}."
        yield row
        repeated = {f"`{nested}.{n}`" for n in same}
        yield from (one for one in _rows(nested, inner, described) if one[0] not in repeated)


def _alike(field: FieldInfo, other: FieldInfo | None) -> bool:
    return other is not None and _row("", field) == _row("", other)


def _row(key: str, field: FieldInfo) -> list[str]:
    default = "required" if field.is_required() else _spelled(field.default)
    return [f"`{key}`", default, f"{field.description or ''} {_choices(field.annotation)}"]


def _within(annotation: Any) -> Iterator[Any]:
    yield annotation
    for part in get_args(annotation):
        yield from _within(part)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    classes = (part for part in _within(annotation) if isinstance(part, type))
    return next((one for one in classes if BaseModel in one.__mro__), None)


def _choices(annotation: Any) -> str:
    literals = (part for part in _within(annotation) if get_origin(part) is Literal)
    choices = [f"`{choice}`" for literal in literals for choice in get_args(literal)]
    lead = "Takes a number, or" if int in _within(annotation) else "Takes"
    if get_origin(annotation) is dict:
        lead = "Its keys are"
    return f"{lead} {listing(choices, 'or')}." if choices else ""


def _spelled(value: object) -> str:
    match value:
        case bool():
            return f"`{str(value).lower()}`"
        case timedelta():
            seconds = int(value.total_seconds())
            unit = next(unit for unit, size in _UNITS.items() if seconds % size == 0)
            return f"`{seconds // _UNITS[unit]}{unit}`"
        case tuple() | list() if value:
            return f"`[{', '.join(map(str, value))}]`"
        case str() if value:
            return f"`{value}`"
        case int() | float() | Decimal():
            return f"`{value}`"
    return ""


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [_table_row(heads), "|" + "---|" * len(heads), *map(_table_row, rows)]
    return "\n".join(lines)


def _table_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"
