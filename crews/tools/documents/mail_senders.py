"""What a mail's headers say of its sender: whether it is a program, and whether it is proved."""

import re
from collections.abc import Sequence
from email.message import MIMEPart

import authres

from crews.tools.documents.mail import raw_headers

MICROSOFT = "microsoft365"
"""As `trusted_server`. Exchange names no server in its line, and proves colleagues in another."""
_OF_PROGRAMS = (
    "List-Id",
    "List-Unsubscribe",
    "List-Post",
    "X-Autoreply",
    "X-Autorespond",
    "X-Loop",
)
# Servers write these unquoted, against the grammar, and the library refuses the whole line.
_IPV6 = re.compile(r" [\w.-]++=[0-9a-fA-F]{0,4}+:[0-9a-fA-F:.]++")
_NOBODY = re.compile(
    r"(?i)(?:mailer-daemon|postmaster|bounces?|no[-_.]?reply|do[-_.]?not[-_.]?reply)(?:[-+_.].*)?@"
)
_AWAY = re.compile(
    r"(?i)(?:auto(?:matic)?[- ]?(?:reply|response)|out of (?:the )?office|automatische antwort"
    r"|abwesenheitsnotiz|réponse automatique|respuesta automática|undeliverable|unzustellbar)\b"
)


def is_automatic(message: MIMEPart, reply_to: Sequence[str], subject: str) -> bool:
    def first(header: str) -> str:
        return "".join(raw_headers(message, header)[:1]).lower()

    return bool(
        (first("Auto-Submitted") or "no").partition(";")[0].strip() != "no"
        or first("Precedence") in ("bulk", "list", "junk", "auto_reply")
        or first("Return-Path") == "<>"
        or first("X-Auto-Response-Suppress") == "all"
        or any(header in message for header in _OF_PROGRAMS)
        or message.get_content_type() == "multipart/report"
        or all(map(_NOBODY.match, reply_to))
        or _AWAY.match(subject)
    )


def is_proved(message: MIMEPart, sender: str, trusted_server: str | None) -> bool:
    """Only the topmost line counts. The sender may have written any below it."""
    if trusted_server is None or len(raw_headers(message, "From")) != 1:
        return False
    if trusted_server == MICROSOFT:
        return raw_headers(message, "X-MS-Exchange-Organization-AuthAs") == ["Internal"]
    try:
        top = raw_headers(message, "Authentication-Results")[0]
        line = authres.AuthenticationResultsHeader.parse_value(_IPV6.sub("", top).rstrip("; "))
    except (IndexError, authres.AuthResError):
        return False
    if line.authserv_id.lower() != trusted_server.lower():
        return False
    sender = sender.lower()
    domain = sender.rpartition("@")[2]
    results = [one for one in line.results if isinstance(one, authres.core.AuthenticationResult)]
    if any((one.method, one.result) == ("dmarc", "fail") for one in results):
        return False
    passed = {
        (one.method, f"{about.type}.{about.name}", about.value.lower())
        for one in results
        if one.result == "pass"
        for about in one.properties
    }
    return not passed.isdisjoint(
        {
            ("dmarc", "header.from", domain),
            ("dkim", "header.d", domain),
            ("dkim", "header.i", f"@{domain}"),
            ("dkim", "header.i", sender),
            ("auth", "smtp.auth", sender),
        }
    )
