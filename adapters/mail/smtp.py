"""One attempt to send a mail. What is known of its fate depends on how far the attempt came."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress

from aiosmtplib import (
    SMTP,
    SMTPAuthenticationError,
    SMTPDataError,
    SMTPException,
    SMTPRecipientRefused,
    SMTPResponse,
    SMTPResponseException,
)

from adapters.mail.credentials import refused, secret_for
from adapters.mail.servers import CONNECT_SECONDS, server_at, tls_context, unreachable
from core.base.errors import BadSetting
from core.base.i18n import joined, tr
from core.base.mail_addresses import replace_addresses
from core.base.wording import excerpt
from core.contracts.effects import FAILED, SENT, UNKNOWN, Outcome
from core.contracts.mailbox import Mailbox

# A server may scan a mail before it answers, and giving up early would put the mail in doubt.
ANSWER_SECONDS = 600


@asynccontextmanager
async def signed_in(mailbox: Mailbox, env: Mapping[str, str]) -> AsyncIterator[SMTP]:
    """Raises `BadSetting` or `ConnectionError`."""
    server, secret = server_at(mailbox.smtp), await secret_for(mailbox, env)
    client = SMTP(
        hostname=server.host,
        port=server.port,
        use_tls=server.has_tls,
        start_tls=server.needs_starttls,
        tls_context=await asyncio.to_thread(tls_context, mailbox.ca_file),
        local_hostname=mailbox.address.rpartition("@")[2],
        timeout=CONNECT_SECONDS,
    )
    try:
        try:
            await client.connect()
            await client.ehlo()
            if mailbox.oauth:
                await client.auth_xoauth2(mailbox.login, secret)
            # A relay that knows us by our address offers no sign-in.
            elif client.supports_extension("auth"):
                await client.login(mailbox.login, secret)
        except SMTPAuthenticationError as error:
            raise refused(mailbox, server, _reply(error)) from error
        except (SMTPException, OSError) as error:
            raise ConnectionError(unreachable(server, error)) from error
        yield client
        with suppress(SMTPException, OSError):
            await client.quit(timeout=1)
    finally:
        client.close()


def _reply(answer: SMTPResponse | SMTPResponseException) -> str:
    return excerpt(f"{answer.code} {answer.message}", 300)


def _proof(answer: SMTPResponse | SMTPResponseException) -> dict[str, str]:
    """A receipt cannot be erased, so it holds no address."""
    return {"server_reply": replace_addresses(_reply(answer), lambda _: "[address]")}


async def send(
    mailbox: Mailbox, env: Mapping[str, str], recipients: Sequence[str], mail: bytes
) -> Outcome:
    try:
        async with signed_in(mailbox, env) as client:
            return await _hand_over(client, mailbox.address, recipients, mail)
    except SMTPResponseException as error:
        detail = tr("The mail server refused it: {reply}", reply=_reply(error))
        return Outcome(FAILED, detail, _proof(error))
    except (BadSetting, SMTPException, OSError) as error:
        return Outcome(FAILED, str(error))


async def _hand_over(client: SMTP, sender: str, recipients: Sequence[str], mail: bytes) -> Outcome:
    """Raises only while the server is known not to have taken it."""
    is_ascii = mail.isascii() and "".join(recipients).isascii()
    if not (is_ascii or client.supports_extension("smtputf8")):
        return Outcome(FAILED, tr("The mail server takes no accents before the @ of an address."))
    encoding, options = ("ascii", []) if is_ascii else ("utf-8", ["SMTPUTF8", "BODY=8BITMIME"])
    options += [f"SIZE={len(mail)}"] * client.supports_extension("size")
    await client.mail(sender, options=options, encoding=encoding)
    refusals: dict[str, SMTPRecipientRefused] = {}
    for recipient in recipients:
        try:
            await client.rcpt(recipient, encoding=encoding)
        except SMTPRecipientRefused as error:
            refusals[recipient] = error
    words = tr("The mail server refused {address} ({reply}).")
    detail = joined(" ", (words.format(address=a, reply=_reply(e)) for a, e in refusals.items()))
    if len(refusals) == len(recipients):
        return Outcome(FAILED, detail, _proof(refusals[recipients[0]]))
    try:
        answer = await client.data(mail, timeout=ANSWER_SECONDS)
    except (SMTPException, OSError) as error:
        if isinstance(error, SMTPDataError) and error.code >= 400:
            raise
        return Outcome(UNKNOWN, tr("The line to the mail server dropped before it answered."))
    return Outcome(SENT, detail if refusals else "", _proof(answer))
