"""Reads a file in a child process, so that the gateway itself imports no parser."""

import logging
import re
from dataclasses import replace

from core.base.i18n import tr
from core.base.isolation import OverLimit, isolated
from core.contracts.mail import IncomingMail
from core.contracts.mailbox import Mailbox
from crews.tools.documents.document import MAX_CHARACTERS, Document, Unreadable, check_size

log = logging.getLogger(__name__)

_MAIL_SECONDS = 20
_LONGEST_HEAD = 1 << 16


async def read_document(name: str, data: bytes, longest: int = MAX_CHARACTERS) -> Document:
    check_size(len(data))
    try:
        return await isolated(_parse, name, data, longest)
    except OverLimit as error:
        raise Unreadable(
            f"{error}. " + tr("Save it again, or send the part that matters.")
        ) from error


def _parse(name: str, data: bytes, longest: int) -> Document:
    from crews.tools.documents.parsing import parse

    return parse(name, data, longest)


async def read_incoming(source: bytes, mailbox: Mailbox) -> IncomingMail:
    """Of a mail that cannot be read, as much as its headers give."""
    problem = tr("It cannot be read, so I have left it in the mailbox, unread.")
    head = re.split(rb"\r?\n\r?\n", source[:_LONGEST_HEAD], maxsplit=1)[0]
    for part in (source, head):
        try:
            mail = await isolated(
                _parse_mail, part, mailbox.address, mailbox.trusted_server, seconds=_MAIL_SECONDS
            )
        except Exception as error:
            log.warning("A mail to %s cannot be read (%s).", mailbox.address, type(error).__name__)
        else:
            return mail if part is source else replace(mail, notes=(), problem=problem)
    return IncomingMail(problem=problem)


def _parse_mail(source: bytes, own_address: str, trusted_server: str | None) -> IncomingMail:
    from crews.tools.documents.incoming_mail import parse_mail

    return parse_mail(source, own_address, trusted_server)
