"""The words that ask for a skill to be drafted. Code recognises them, not triage. Pure."""

import re
from dataclasses import dataclass

from core.skills.skill import slug

SAVE = (
    r"\s+(?:this|that|it)\s+as\s+(?:an?\s+)?(?:new\s+)?skill"
    r"(?:,?\s+(?:named|called)\s+[\"“'`]?(?P<target>\w[\w -]{0,63}?)[\"”'`]?)?"
    r"(?:,?\s+please)?(?:\s*:\s*(?P<text>.+))?"
)
IMPROVE = r"\s+(?:the\s+)?skill\s+(?P<target>\w[\w-]*)(?:\s*:\s*(?P<text>.+))?"
_POLITE = r"\s*/?(?:(?:please|can you|could you),?\s+){0,2}"
_FORMS = {
    verb: re.compile(rf"{_POLITE}{verb}{form}[\s.!?]*", re.IGNORECASE | re.DOTALL)
    for verb, form in (("save", SAVE), ("improve", IMPROVE))
}


@dataclass(frozen=True)
class Wish:
    improves: bool
    name: str
    note: str


def skill_wish(text: str) -> Wish | None:
    for verb, form in _FORMS.items():
        if found := form.fullmatch(text):
            return Wish(verb == "improve", slug(found["target"] or ""), found["text"] or "")
    return None
