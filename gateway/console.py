"""What commands print, and the text that they are given as a file or on standard input."""

import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from decimal import Decimal
from pathlib import Path
from typing import Any

import typer

from core.base.decoding import decode
from core.base.errors import Refusal
from core.base.screening import show_invisible

_LARGEST_INPUT = 8 << 20


def read_input(path: Path) -> str:
    """The text of a file, or of standard input for "-"."""
    piped = str(path) == "-"
    if piped and sys.stdin is None:
        raise Refusal("Standard input is closed, so there is nothing to read for -.")
    with nullcontext(sys.stdin.buffer) if piped else path.open("rb") as source:
        data = source.read(_LARGEST_INPUT + 1)
    name = "Standard input" if piped else path
    if len(data) > _LARGEST_INPUT:
        raise Refusal(f"{name} is over {_LARGEST_INPUT >> 20} MB, which is too long for a text.")
    try:
        return decode(data, strict=True).text
    except UnicodeDecodeError as error:
        raise Refusal(f"{name} is not UTF-8 text. Save it again as UTF-8.") from error


def tell(text: str, *, aside: bool = False) -> None:
    """`aside` goes to standard error. Either way, control characters are spelled out."""
    typer.echo(show_invisible(text), err=aside)


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2, default=_jsonable))


def print_facts(facts: Mapping[str, object]) -> None:
    """One labelled value a line. Empty ones are left out."""
    given = {name: value for name, value in facts.items() if value not in (None, "")}
    width = max(map(len, given))
    for name, value in given.items():
        typer.echo(f"{name:<{width}}  {_cell(value)}")


def print_listing(
    rows: Sequence[Mapping[str, Any]], columns: Sequence[str], as_json: bool, empty: str
) -> None:
    if as_json:
        print_json(rows)
    elif not rows:
        typer.echo(empty)
    else:
        table = [[name.upper().replace("_", " ") for name in columns]]
        table += [[_cell(row[name]) for name in columns] for row in rows]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        typer.echo("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in table))


def _cell(value: object) -> str:
    return "-" if value is None else show_invisible(" ".join(str(value).split()))


def _jsonable(value: object) -> float | str:
    return float(value) if isinstance(value, Decimal) else str(value)
