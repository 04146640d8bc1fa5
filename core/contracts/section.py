"""The types that every section of config.yaml is built from."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, PlainSerializer

from core.contracts.addresses import Address

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_LONGEST = 36500 * 86400
AddressText = Annotated[str, AfterValidator(lambda text: str(Address.parse(text)))]
OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
Words = Annotated[tuple[str, ...], OneOrMore]


def parse_duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    found = re.fullmatch(r"\s*(\d{1,10}(?:\.\d+)?)\s*([smhd])\s*", str(value))
    if not found:
        raise ValueError(f"{value!r} is not a duration. Write a number and s, m, h or d, as in 7d")
    seconds = float(found[1]) * _UNITS[found[2]]
    if seconds > _LONGEST:
        raise ValueError(f"{value!r} is too long. A duration is 36500d at most")
    return timedelta(seconds=seconds)


Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    PlainSerializer(lambda span: f"{span.total_seconds():f}s", str, when_used="json"),
]


class Section(BaseModel):
    """A part of config.yaml. Each field's `description` becomes its line in the reference."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True
    )
