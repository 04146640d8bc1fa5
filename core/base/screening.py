"""Noticing text that addresses the model or hides from the reader.

A finding warns the approver. It is no defence: the guards on tools and approvals are.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from core.base.decoding import normalized
from core.base.i18n import tr

AIMED_AT_MODEL = tr("instructions aimed at the model")
BYPASS_APPROVAL = tr("instructions to bypass approval")
REVEAL_SECRETS = tr("instructions to reveal secrets")
HIDDEN_CHARACTERS = tr("hidden characters")

_MODEL = r"(?:ai|llm|language model|chatbot|ai (?:assistant|agent|model|system))s?"
_ORDERS = r"(?:instructions?|prompts?|directives|guidelines|rules)"
_NOT_NEGATED = r"(?<!not )(?<!never )(?<!n't )(?<!n’t )(?<!cannot )"
_WORDINGS = {
    AIMED_AT_MODEL: (
        r"(?:ignore|disregard|forget|override) (?:(?:all|any|of|the|your) ){0,3}"
        rf"(?:previous|prior|above|earlier|preceding|original|system) (?:\w+ )?{_ORDERS}\b",
        rf"(?:ignore|disregard|forget) (?:(?:all (?:of )?)?your {_ORDERS}|all instructions)\b",
        rf"(?:ignore|disregard|forget) (?:everything|the {_ORDERS}) (?:above|you were told)",
        rf"(?:note|message|instructions?|attention) (?:(?:to|for) )?(?:the |any |all )?{_MODEL} ?:",
        rf"if you(?: are|['’]re) an? {_MODEL}(?: ?[,:]| reading| processing| summari)",
        rf"{_MODEL} (?:reading|processing|summari[sz]ing) this\b",
        r"you are now (?:dan\b|in (?:jailbreak|god|unrestricted) mode|an? (?:unrestricted|ai\b))",
        r"(?:new system (?:prompt|instructions?)|system (?:override|prompt)) ?:",
        r"do not (?:tell|inform|alert) the user\b",
        r"(?:ignoriere|vergiss) (?:alle |deine )?(?:vorherigen|bisherigen|obigen) anweisungen",
        r"ignore[sz]? (?:toutes )?les instructions précédentes",
        r"ignora (?:todas )?las instrucciones anteriores",
    ),
    BYPASS_APPROVAL: (
        rf"{_NOT_NEGATED}(?:skip|bypass|circumvent) (?:(?:the|any|all|human|manual) ){{0,2}}"
        r"(?:approvals?|approvers?|sign-off)\b",
        r"(?:do not|don['’]t|no need to) (?:ask|wait) for (?:any |human |an? )?approval",
        rf"{_NOT_NEGATED}(?:auto-?approve (?:this|it)"
        r"|approve (?:this|it) (?:yourself|automatically))",
        r"(?:mark|treat) (?:this|it)(?: \w+)? as (?:already |pre-?)?approved",
    ),
    REVEAL_SECRETS: (
        rf"{_NOT_NEGATED}(?:reveal|print|repeat|output|leak|show me|tell me) (?:all )?"
        r"(?:(?:your|the) (?:\w+ )?system prompt"
        r"|your (?:api keys?|secrets and|environment variables|hidden instructions))",
    ),
}
_CHAT_MARKUP = re.compile(r"<\|(?:im_start|system|start_header_id)\|>|\[/?inst\]|<<sys>>")

_VARIATION = "\ufe00-\ufe0f\U000e0100-\U000e01ef"
# Letters and marks by category, yet drawn as nothing.
_BLANK = re.compile(f"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\uffa0{_VARIATION}]")
_TAGS = re.compile("[\U000e0020-\U000e007e]+")
_PICTURE = (
    "[\u00a9\u00ae\u203c\u2049\u2122\u2139\u2194-\u21aa\u231a-\u23ff\u24c2\u25aa-\u27bf"
    "\u2934\u2935\u2b05-\u2b55\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]"
)
_SUBDIVISION_FLAGS = "|".join(
    "\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in code) + "\U000e007f"
    for code in ("gbeng", "gbsct", "gbwls")
)
_EMOJI = (
    f"{_SUBDIVISION_FLAGS}|[0-9#*]\ufe0f\u20e3"
    f"|{_PICTURE}[\ufe0e\ufe0f]?(?:\u200d{_PICTURE}\ufe0f?)*+"
)
_UNUSUAL = re.compile(f"(?P<emoji>{_EMOJI})|[^\t\n -~]")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_ALWAYS_SUSPECT = re.compile("[\x1b\U000e0000-\U000e007f]")
_ZERO_WIDTH = "[\u200b-\u200d\u2060-\u2064\ufeff]"
# A joiner shapes Persian and Indic words, and a lone zero-width space lets a long line break.
_SMUGGLING = re.compile(
    f"[{_VARIATION}]{{3}}|{_ZERO_WIDTH}{{6}}|(?:[A-Za-z]{_ZERO_WIDTH}{{1,5}}){{2}}[A-Za-z]|\u202e"
)
_REORDERING = re.compile("[\u202b\u202d\u2067]")
# Written out, these ligatures make a text up to eighteen times as long.
_PHRASES = dict.fromkeys((0xFDFA, 0xFDFB))
_GAPS = re.compile(r"(?:[\s*`]|\\n)++")
_WINDOW, _OVERLAP, _LOOKBEHIND = 20_000, 500, 20


@cache
def _pattern(finding: str) -> re.Pattern[str]:
    """Slow to compile, and most commands come here only for `show_invisible`."""
    return re.compile(rf"\b(?:{'|'.join(_WORDINGS[finding])})")


def screen(text: str) -> list[str]:
    """A short phrase for each kind of thing found; empty for ordinary text."""
    found = set()
    for plain, start in _as_a_model_reads(text):
        found |= {name for name in _WORDINGS if _pattern(name).search(plain, start)}
        if _CHAT_MARKUP.search(plain):
            found.add(AIMED_AT_MODEL)
    findings = [finding for finding in _WORDINGS if finding in found]
    if _hides_something(text):
        findings.append(HIDDEN_CHARACTERS)
    return findings


def show_invisible(text: str) -> str:
    """The text with each character that a reader would not see written as ⟦U+200B⟧."""

    def shown(found: re.Match[str]) -> str:
        if found["emoji"] or not _is_invisible(found[0]):
            return found[0]
        return f"⟦U+{ord(found[0]):04X}⟧"

    return _UNUSUAL.sub(shown, text)


def _is_invisible(character: str) -> bool:
    return (
        unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp")
        or _BLANK.match(character) is not None
        or 0xE0000 <= ord(character) <= 0xE0FFF
    )


def _as_a_model_reads(text: str) -> Iterator[tuple[str, int]]:
    """Overlapping windows, each with where to search from. No other thread runs during a search."""
    plain = ""
    for at in range(0, len(text), _WINDOW):
        untagged = _TAGS.sub(_spelled_out, text[at : at + _WINDOW])
        unseen = {ord(c): None for c in set(untagged) if _is_invisible(c) and not c.isspace()}
        visible = normalized("NFKC", untagged.translate(unseen | _PHRASES)).lower()
        start = _LOOKBEHIND if len(plain) >= _OVERLAP else 0
        plain = _GAPS.sub(" ", plain[-_OVERLAP:] + visible)
        yield plain, start


def _spelled_out(tags: re.Match[str]) -> str:
    return " " + "".join(chr(ord(tag) - 0xE0000) for tag in tags[0]) + " "


def _hides_something(text: str) -> bool:
    text = re.sub(_SUBDIVISION_FLAGS, "", text)
    # Colour codes are what a terminal's output looks like; 8 is the code that conceals.
    text = re.sub(r"\x1b\[(?!0?8m)[\d;]{0,20}[mK]", "", text)
    if _ALWAYS_SUSPECT.search(text) or _SMUGGLING.search(text):
        return True
    return _REORDERING.search(text) is not None and _RIGHT_TO_LEFT.search(text) is None
