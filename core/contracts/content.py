"""What a revision holds. Its blob's hash is the digest that a vote names."""

import json
import re
from dataclasses import dataclass

from core.base.codec import Json
from core.base.files import StoredFile
from core.contracts.settings import Policies
from storage.statuses import ApprovalKind

DELIVERABLE = "deliverable"
"""The key of the approval that a mission's result waits for."""
MAIL_KINDS = (ApprovalKind.EMAIL_DRAFT, ApprovalKind.FOLLOW_UP)
GAP_WORDS = {"de": "FEHLT", "es": "FALTA", "fr": "MANQUE"}
"""They mark a gap as MISSING does, in a draft of any language."""
GAP_OPENING = rf"\[(?:MISSING|(?:{'|'.join(GAP_WORDS.values())})(?=\s?:))"
_GAP = re.compile(GAP_OPENING + r"\s?:?\s*+([^\]\n]{0,200})\]", re.IGNORECASE)


@dataclass(frozen=True)
class Effect:
    """Something that an approval triggers, under its name in the settings."""

    name: str
    way: str
    target: str


@dataclass(frozen=True, kw_only=True)
class Content:
    title: str = ""
    fields: tuple[tuple[str, str], ...] = ()
    body: str
    notes: tuple[str, ...] = ()
    """The crew's remarks to whoever decides. They are not part of the text."""
    warnings: tuple[str, ...] = ()
    """Ours."""
    diff: str = ""
    """How the body differs from what it would replace, line by line."""
    files: tuple[StoredFile, ...] = ()
    data: Json | None = None
    """The figures behind the body, for tools that read approved deliverables."""
    arguments: Json | None = None
    """Where a tool's arguments are what is decided, an edit changes these and not the body."""
    schema: Json | None = None
    step: str = ""
    """The tool step that turns edited arguments into a new body."""
    effects: tuple[Effect, ...] = ()
    """Part of what is signed, so that later settings cannot send the content anywhere else."""
    references: tuple[str, ...] = ()
    """The Message-IDs of the mails that a letter follows. It answers the last."""

    @property
    def gaps(self) -> list[str]:
        text = "\n".join([self.title, *(value for _, value in self.fields), self.body])
        return list(dict.fromkeys(gap.strip() or "a detail" for gap in _GAP.findall(text)))

    @property
    def text(self) -> str:
        heads = [f"{label}: {value}" for label, value in self.fields]
        return "\n\n".join(filter(None, ["\n".join([*heads, self.title]).strip(), self.body]))


@dataclass(frozen=True, kw_only=True)
class Ask:
    """An approval that a mission needs before it can go on."""

    key: str
    kind: ApprovalKind
    content: Content
    policies: tuple[Policies, ...] = ()
    """They tighten the mission's own."""


def spelled_out(arguments: Json) -> str:
    return json.dumps(arguments, ensure_ascii=False, indent=2)
