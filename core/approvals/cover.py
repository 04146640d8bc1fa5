"""What a standing approval covers. Its card and its test of a call come from the same terms."""

import json
import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo

from core.approvals.arguments import Argument, flattened, in_words, labelled_blocks
from core.base.codec import Json, decode
from core.base.i18n import recalled, tr, trn
from core.base.wording import excerpt, moment
from core.contracts.cards import Block, Styled, Text
from core.contracts.content import Content

# Any other number has to stay the same: a lower order number is another order, and fewer days may
# delete more.
_AMOUNTS = frozenset(
    {"amount", "price", "cost", "fee", "total", "sum", "quantity", "qty", "count", "cents"}
    | {"eur", "euros", "usd", "dollars", "gbp"}
)
_NAMING = frozenset({"id", "ids", "no", "number", "code", "type", "min", "minimum"})
_REMARKS = frozenset({"reason", "note", "memo"})
# People may open up which case a call is about, but never who gets the money.
_CASES = frozenset({"id", "no", "number", "order", "invoice", "ticket", "booking", "reference"})
_PAYEES = frozenset({"account", "iban", "card", "phone", "payee", "recipient", "destination", "to"})

Term = Literal["same", "up_to", "any_text", "any"]


@dataclass(frozen=True)
class Cover:
    """It is the `data` of the content that people sign."""

    tool: str
    arguments: Json
    schema: Json
    terms: tuple[Term, ...]
    """For each of the arguments' values, in order."""
    per_day: int
    until: str
    zone: str
    person: str
    crew: str
    chat: str
    """These three as the card names them. The row has their ids."""
    revision: str
    """Of the call that it was proposed from."""

    @property
    def ends(self) -> datetime:
        return datetime.fromisoformat(self.until)

    @property
    def values(self) -> list[tuple[Argument, str]]:
        return list(zip(flattened(self.arguments, self.schema), self.terms, strict=True))

    def takes_in(self, arguments: Json) -> bool:
        given = {one.path: one.value for one in flattened(arguments, None)}
        values = self.values
        return len(given) == len(values) and all(
            one.path in given and _meets(given[one.path], term, one.value) for one, term in values
        )


def cover_of(content: Content) -> Cover:
    return decode(Cover, content.data or {})


def term_for(argument: Argument) -> Term:
    name, words = str(argument.path[-1]), _words_in(argument)
    if _is_number(argument.value) and argument.value and words & _AMOUNTS and not words & _NAMING:
        return "up_to"
    is_remark = len(argument.path) == 1 and name.lower() in _REMARKS
    return "any_text" if is_remark and isinstance(argument.value, str) else "same"


def _words_in(argument: Argument) -> set[str]:
    return set(re.split(r"[ -]", in_words(str(argument.path[-1])).lower()))


def fixed_cases(cover: Cover) -> list[Argument]:
    """The arguments that tie it to one order, invoice or the like."""
    return [
        one
        for one, term in cover.values
        if term == "same" and len(one.path) == 1 and type(one.value) in (int, str)
        if (words := _words_in(one)) & _CASES and not words & _PAYEES
    ]


def for_any_case(cover: Cover) -> Cover:
    cases = fixed_cases(cover)
    terms = zip(flattened(cover.arguments, cover.schema), cover.terms, strict=True)
    return replace(cover, terms=tuple("any" if one in cases else term for one, term in terms))


def any_case_words(cover: Cover) -> str:
    """A button's label. Empty if there is nothing to open up."""
    labels = [one.label for one in fixed_cases(cover)]
    return tr("Any {what}", what=excerpt(", ".join(labels), 30)) if labels else ""


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _meets(value: Any, term: str, signed: Any) -> bool:
    if term in ("any_text", "any"):
        return type(value) is type(signed)
    if term == "up_to":
        # To many a tool, zero means all of it.
        return _is_number(value) and (0 < value <= signed or signed <= value < 0)
    return bool(value == signed) and isinstance(value, bool) == isinstance(signed, bool)


def terms_in_words(cover: Cover) -> list[tuple[str, str]]:
    return [(one.label, _in_words(one, term)) for one, term in cover.values]


def _in_words(argument: Argument, term: str) -> str:
    if term == "any_text":
        return tr("(any text)")
    if term == "any":
        return tr("(any)")
    if term == "same":
        return argument.shown
    words = tr("(over 0, up to {n})") if argument.value > 0 else tr("(under 0, down to {n})")
    return words.format(n=json.dumps(argument.value))


def whose(cover: Cover) -> str:
    return tr(
        "Only for {name}'s requests in {chat}, handled by {crew}.",
        name=cover.person,
        chat=recalled(cover.chat),
        crew=in_words(cover.crew),
    )


def how_long(cover: Cover) -> str:
    return trn(
        "At most {n} call a day, until {time}.",
        "At most {n} calls a day, until {time}.",
        cover.per_day,
        time=moment(cover.ends, ZoneInfo(cover.zone)),
    )


def cover_question(cover: Cover) -> str:
    return tr("Let calls of {tool} like this one run without asking?", tool=cover.tool)


def cover_blocks(cover: Cover) -> list[Block]:
    terms = terms_in_words(cover)
    heading = tr("It covers only calls with exactly these details:")
    if not terms:
        heading = tr("It covers only calls that have no details.")
    return [
        Text((whose(cover), "\n", how_long(cover))),
        Text((Styled(heading, "bold"),)),
        *labelled_blocks(terms),
        Text(
            (tr("Approving this also approves the call that it came from, if that still waits."),)
        ),
    ]
