"""Finds mail addresses in text, and checks and writes a letter's recipients.

A pattern says only where an address begins and ends. email-validator says whether it is one.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from core.base.errors import Refusal
from core.base.i18n import tr
from core.base.wording import excerpt

if TYPE_CHECKING:
    from email_validator import ValidatedEmail

_LONGEST = 254
# \w leaves out the accents and vowel signs that are characters of their own.
_MARKS = r"\u0300-\u036f\u0900-\u0963\u0966-\u0eff"
_LETTERS = rf"(?:[^\W_]|[{_MARKS}])++"
_LABEL = rf"{_LETTERS}(?:-++{_LETTERS})*+"
_DOMAIN = re.compile(rf"@{_LABEL}(?:\.{_LABEL})*\.(?=[^\W\d_]){_LABEL}")
_LOCAL_PART = re.compile(rf"[\w{_MARKS}.!#$%&'’*+/=?^~-]*+")
# What an address may hold, but in running text stands before one: a link, a label, an ellipsis, a
# quotation mark, emphasis.
_LEAD_IN = re.compile(
    r"(?:.*[?&]\w+=|//.*/|.*\.\.|(?:[\w-]*mail|to|from|b?cc|address|contact|user)=)?[.'’*/=?&~-]*",
    re.I,
)
_RECIPIENT = re.compile(r'(?:"[^"]*+"|[^,;])++')
_NAMED = re.compile(r"([^<>@]*+|\"[^\"]*+\" *+)<([^<>]*+)>")


def _spans(text: str) -> Iterator[tuple[int, int]]:
    """Each is read backwards from its @, so that a long word costs no more than a short one."""
    done = 0
    for domain in _DOMAIN.finditer(text):
        at, end = domain.span()
        run = _LOCAL_PART.match(text[max(done, at - _LONGEST) : at][::-1])
        start = at - (run.end() if run else 0)
        if text[start - 1 : start + 1] in ("\\n", "\\r", "\\t"):
            start += 1
        if lead_in := _LEAD_IN.match(text, start, at):
            start = lead_in.end()
        while text[start] == "_" == text[end : end + 1]:
            start, end = start + 1, end + 1
        done = domain.end()
        if start < at:
            yield start, done


def replace_addresses(text: str, replacement: Callable[[str], str]) -> str:
    """Also those with a mistake in them, which identify someone just as well."""
    pieces, done = [], 0
    for start, end in _spans(text):
        pieces += [text[done:start], replacement(text[start:end])]
        done = end
    return "".join(pieces) + text[done:]


def _candidates(text: str) -> list[str]:
    return list(dict.fromkeys(_as_meant(text[start:end]) for start, end in _spans(text)))


def _as_meant(address: str) -> str:
    # Phones turn the apostrophe of o'brien into a typographer's.
    return unicodedata.normalize("NFC", address).replace("’", "'")


def addresses_in(text: str) -> list[str]:
    """Each valid one once, as it is written."""
    return [address for address in _candidates(text) if _checked(address)]


def missing_from(text: str, addresses: Sequence[str]) -> list[str]:
    stated = {address.lower() for address in _candidates(text)} if addresses else set()
    return [address for address in addresses if address.lower() not in stated]


def _checked(address: str) -> "ValidatedEmail | None":
    import email_validator

    # An office may well have mail at .local or .test.
    email_validator.SPECIAL_USE_DOMAIN_NAMES.clear()
    # A mail program would decode =?…?=, and so write to someone else.
    if len(address) > _LONGEST or "=?" in address:
        return None
    try:
        return email_validator.validate_email(
            address, check_deliverability=False, allow_quoted_local=True
        )
    except email_validator.EmailNotValidError:
        return None


def is_address(text: str) -> bool:
    return _checked(text) is not None


def recipients(typed: str) -> list[tuple[str, str]]:
    """The name and the address of each. Raises `Refusal`."""
    found = []
    for recipient in filter(None, map(str.strip, _RECIPIENT.findall(" ".join(typed.split())))):
        named = _NAMED.fullmatch(recipient)
        name, address = (named[1].strip(' "'), named[2].strip()) if named else ("", recipient)
        checked = _checked(_as_meant(address))
        if checked is None or "=?" in name or not name.isprintable():
            raise Refusal(
                tr(
                    "“{text}” is not a mail address. Write it as dana@shop.example or Dana "
                    "<dana@shop.example>, with commas between several.",
                    text=excerpt(recipient),
                )
            )
        found.append((name, f"{checked.local_part}@{checked.ascii_domain}"))
    return found


def address_header(name: str, address: str) -> str:
    from email.utils import formataddr

    name = " ".join(name.replace("=?", "= ?").split())
    # formataddr would refuse an umlaut before the @.
    return formataddr((name, "")).removesuffix("<>") + f"<{address}>" if name else address


def recipients_header(typed: str) -> str:
    """The value of a To header, for addresses with or without names. Raises `Refusal`."""
    return ",\n ".join(address_header(*recipient) for recipient in recipients(typed))
