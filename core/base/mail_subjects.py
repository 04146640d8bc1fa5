"""What mail programs put before a subject."""

import re

_REPLY = r"re|aw|antw|sv|vs|rif|res|odp|回复|答复"
_FORWARD = r"fwd?|wg|tr|rv|enc|转发"
_MARK = r"(?:\[\d{1,3}\])?+ ?+[:：]"
_TAG = r"\[[^\[\]]{0,60}+\]"
_PREFIXES = re.compile(rf"(?:(?:(?:{_REPLY}|{_FORWARD}){_MARK}|{_TAG}) *+)*+", re.IGNORECASE)


def bare_subject(subject: str) -> str:
    """For comparing. A ticket's number in brackets is left out, at either end."""
    words = " ".join(subject.split())
    return re.sub(rf" ?{_TAG}$", "", _PREFIXES.sub("", words, count=1)).casefold()


def subject_forms(subject: str) -> list[str]:
    """By which an answer may name it, the closer first. Only tags tell some letters apart."""
    tagged = re.sub(rf"(?i)^(?:(?:{_REPLY}){_MARK} *+)*+", "", " ".join(subject.split()))
    return [*filter(None, dict.fromkeys([tagged.casefold(), bare_subject(subject)]))]


def is_reply(subject: str) -> bool:
    return bool(re.match(rf"(?:{_TAG} *+)*+(?:{_REPLY}){_MARK}", subject, re.IGNORECASE))


def is_forward(subject: str) -> bool:
    return bool(re.match(rf"(?:{_TAG} *+)*+(?:{_FORWARD}){_MARK}", subject, re.IGNORECASE))


def reply_subject(subject: str) -> str:
    return subject if is_reply(subject) else f"Re: {subject}"
