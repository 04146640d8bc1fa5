"""Takes a mail from a mailbox apart. This runs in a child process."""

import re
from collections.abc import Iterator
from datetime import UTC
from email import message_from_bytes, policy
from email.message import MIMEPart
from email.utils import getaddresses, parsedate_to_datetime

from core.base.files import File
from core.base.i18n import tr
from core.base.mail_addresses import is_address
from core.base.wording import excerpt
from core.contracts.mail import Bounce, IncomingMail
from crews.tools.documents.mail import bodies_and_files, decoded_header, is_cut_off, raw_headers
from crews.tools.documents.mail_bodies import MAILS, content_of
from crews.tools.documents.mail_quoting import forward_in, without_history
from crews.tools.documents.mail_senders import is_automatic, is_proved

_ID = re.compile(r"<[!-;=?-~]{1,250}>")
_ID_IN_TEXT = re.compile(rf"(?im)^[> ]*+Message-ID:\s*+({_ID.pattern})")
_QMAIL = re.compile(r"(?m)^<([^<>\s]{3,254})>:\s++([^\n]++)")
_MOST_REFERENCES, _MOST_ADDRESSES = 50, 50
_LONGEST_TEXT = 1_000_000


def parse_mail(source: bytes, own_address: str, trusted_server: str | None) -> IncomingMail:
    message = message_from_bytes(source, policy=policy.default)
    bodies, parts = bodies_and_files(message)
    text = "\n\n".join(body.text for body in bodies if body.text)[:_LONGEST_TEXT]
    senders = _addresses(message, "From")
    name, sender = senders[0] if senders else ("", "")
    subject = excerpt(" ".join(map(decoded_header, raw_headers(message, "Subject")[:1])), 500)
    bounces = tuple(_bounces(message, text))[:_MOST_ADDRESSES]
    references = [*_ids(message, "References"), *_ids(message, "In-Reply-To")]
    if bounces or _is_from_a_daemon(message):
        returned = (content_of(part).decode("latin-1") for part in _returned(message))
        references += _ID_IN_TEXT.findall("\n".join([text, *returned]))[::-1]
    notes = [note for body in bodies for note in body.notes]
    if is_cut_off(message):
        notes.append(tr("The email is cut off, so its last part may be incomplete."))
    own_words, passed_on = forward_in(text, subject)
    reply_to = tuple(address for _, address in _addresses(message, "Reply-To"))
    files = (File(name, part.get_content_type(), content_of(part)) for name, part in parts)
    return IncomingMail(
        message_id="".join(_ids(message, "Message-ID")[:1]),
        references=tuple(dict.fromkeys(references[::-1]))[:_MOST_REFERENCES][::-1],
        sender=sender,
        sender_name=name,
        reply_to=reply_to,
        to=tuple(address for _, address in _addresses(message, "To")),
        cc=tuple(address for _, address in _addresses(message, "Cc")),
        subject=subject,
        written_at=_date(message),
        text=text,
        new_text=without_history(text, subject, own_address),
        own_words=own_words,
        passed_on=passed_on,
        files=() if bounces else tuple(files),
        notes=() if bounces else tuple(map(str, dict.fromkeys(notes))),
        automatic=bool(bounces) or is_automatic(message, reply_to or (sender,), subject),
        bounces=bounces,
        proved=len(senders) == 1 and is_proved(message, sender, trusted_server),
    )


def _addresses(message: MIMEPart, header: str) -> list[tuple[str, str]]:
    """Split before anything is decoded, so that a name cannot pose as an address."""
    pairs = getaddresses(raw_headers(message, header))[:_MOST_ADDRESSES]
    return [
        (excerpt(decoded_header(name).replace("<", "‹").replace(">", "›"), 80), address)
        for name, address in pairs
        if is_address(address)
    ]


def _ids(message: MIMEPart, header: str) -> list[str]:
    return _ID.findall(" ".join(raw_headers(message, header)))


def _date(message: MIMEPart) -> float | None:
    try:
        written = parsedate_to_datetime("".join(raw_headers(message, "Date")[:1]))
    except (ValueError, OverflowError):
        return None
    return written.replace(tzinfo=written.tzinfo or UTC).timestamp()


def _is_from_a_daemon(message: MIMEPart) -> bool:
    sender = "".join(raw_headers(message, "From")[:1]).lower()
    is_null = raw_headers(message, "Return-Path")[:1] == ["<>"]
    return is_null or "mailer-daemon" in sender or "postmaster@" in sender


def _returned(message: MIMEPart) -> Iterator[MIMEPart]:
    kinds = (*MAILS, "text/rfc822-headers", "message/global-headers")
    return (part for part in message.iter_parts() if part.get_content_type() in kinds)


def _bounces(message: MIMEPart, text: str) -> Iterator[Bounce]:
    """By RFC 3464, by the header that Exim sets in its place, or in qmail's words."""
    reports = [
        part for part in message.iter_parts() if "delivery-status" in part.get_content_type()
    ]
    for report in reports:
        for block in re.split(rb"\r?\n\r?\n", _blocks(report)):
            fields = message_from_bytes(block.lstrip(), policy=policy.default)
            action = str(fields.get("Action", "")).strip().lower()
            recipient = fields.get("Original-Recipient") or fields.get("Final-Recipient", "")
            reason = str(fields.get("Diagnostic-Code") or f";{fields.get('Status', '')}")
            if action in ("failed", "delayed"):
                yield Bounce(
                    excerpt(str(recipient).rpartition(";")[2].strip(" <>"), 254),
                    excerpt(reason.partition(";")[2] or reason, 300),
                    is_final=action == "failed",
                )
    if not reports:
        said = re.search(r"(?m)\b5\d\d[ -][^\n]*+", text)
        for _, address in _addresses(message, "X-Failed-Recipients"):
            yield Bounce(address, excerpt(said[0], 300) if said else "")
        if text.startswith("Hi. This is the qmail") and _is_from_a_daemon(message):
            for address, reason in _QMAIL.findall(text.partition("\n--- ")[0]):
                yield Bounce(address, excerpt(reason, 300))


def _blocks(report: MIMEPart) -> bytes:
    if not report.is_multipart():
        return content_of(report)
    return b"\n".join(one.as_bytes() for one in report.get_payload() if isinstance(one, MIMEPart))
