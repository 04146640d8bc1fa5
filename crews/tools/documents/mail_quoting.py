"""Tells what a mail's sender wrote from what they quote or pass on."""

import re

import quotequail

from core.base.mail_subjects import bare_subject, is_forward
from core.contracts.events import Quote

_QUOTED_LINES = re.compile(r"(?m)(?:^>[^\n]*+\n*+)++")
_POINTS_BELOW = re.compile(
    r"(?i)\b(?:below|inline|in (?:red|blue|bold)|unten|ci-dessous|en rouge|abajo|en rojo)\b"
)


def without_history(text: str, subject: str, own_address: str) -> str:
    """An answer between or below the quoted lines stays."""
    # French has a space that does not break before a colon, and the library knows a plain one.
    found = quotequail.unwrap(text.replace("\xa0:", " :")) or {}
    top, bottom = found.get("text_top", ""), found.get("text_bottom", "")
    repeats = "subject" in found and bare_subject(found["subject"]) == bare_subject(subject)
    is_ours = own_address.lower() in found.get("from", "").lower()
    # "Your courier wrote:" and a stranger's mail under the same subject are not our history.
    is_marked = found.get("type") == "reply" and _QUOTED_LINES.search(text)
    is_history = is_ours or is_marked or (repeats and "@" not in found.get("from", ""))
    # Outlook marks no quoted line, so only its sender's words show that answers are among them.
    answers_within = not _QUOTED_LINES.search(text) and (not top or _POINTS_BELOW.search(top))
    own = f"{top}\n\n{bottom}" if is_history and not answers_within else text
    pieces = (piece.strip() for piece in _QUOTED_LINES.split(own))
    return "\n\n[…]\n\n".join(filter(None, pieces)) or text


def forward_in(text: str, subject: str) -> tuple[str, Quote | None]:
    """In doubt, the words count as passed on, since those are trusted less."""
    found = quotequail.unwrap(text) or {}
    if "text" not in found or (found["type"] == "forward" and "from" not in found):
        return (
            ("", Quote("a forwarded mail", text)) if is_forward(subject) and text else (text, None)
        )
    heads = [
        f"{name.title()}: {found[name]}"
        for name in ("from", "reply-to", "to", "cc", "date", "subject")
        if name in found
    ]
    passed_on = ["\n".join(heads), found["text"], found.get("text_bottom", "")]
    return found.get("text_top", ""), Quote(
        "a forwarded mail", "\n\n".join(filter(None, passed_on))
    )
