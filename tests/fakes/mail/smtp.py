"""A real SMTP server with TLS and sign-in, which keeps what it takes and can act out faults."""

import asyncio
import base64
from dataclasses import dataclass
from email import message_from_bytes, policy

from aiosmtpd.smtp import SMTP, AuthResult

from tests.fakes.gateway import free_port
from tests.fakes.mail.dovecot import PASSWORD


def parsed(source):
    return message_from_bytes(source, policy=policy.default)


@dataclass
class Sent:
    sender: str
    recipients: list[str]
    source: bytes

    def __getitem__(self, header):
        return parsed(self.source)[header]

    @property
    def text(self):
        return parsed(self.source).get_body(("plain",)).get_content().replace("\r\n", "\n")

    @property
    def files(self):
        parts = parsed(self.source).iter_attachments()
        return {part.get_filename(): part.get_payload(decode=True) for part in parts}


class SmtpServer:
    def __init__(self, tls, accepts_token):
        self.port, self.starttls_port = free_port(), free_port()
        self.sent: list[Sent] = []
        self.unknown: set[str] = set()
        """Recipients that it refuses."""
        self.faults: list[str] = []
        """For the next mails: "cut" and "hold" take it and never answer, and any other is the
        answer with which it is refused."""
        self._tls, self._accepts_token, self._servers = tls, accepts_token, []

    async def start(self):
        def speaking(**options):
            return lambda: SMTP(
                self,
                hostname="smtp.shop.example",
                authenticator=self._authenticate,
                enable_SMTPUTF8=True,
                **options,
            )

        serve = asyncio.get_running_loop().create_server
        implicit = speaking(auth_require_tls=False)
        upgraded = speaking(tls_context=self._tls, require_starttls=True)
        self._servers = [
            await serve(implicit, "127.0.0.1", self.port, ssl=self._tls),
            await serve(upgraded, "127.0.0.1", self.starttls_port),
        ]

    async def stop(self):
        for server in self._servers:
            server.close()

    def _authenticate(self, server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == PASSWORD.encode(), handled=False)

    async def auth_XOAUTH2(self, server, arguments):
        token = base64.b64decode(arguments[1]).decode().split("\1")[1].removeprefix("auth=Bearer ")
        return AuthResult(success=self._accepts_token(token), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if not session.authenticated:
            return "530 5.7.0 Authentication required"
        if address in self.unknown:
            return f"550 5.1.1 <{address}> is unknown here"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        fault = self.faults.pop(0) if self.faults else None
        if fault not in (None, "cut", "hold"):
            return fault
        self.sent.append(Sent(envelope.mail_from, envelope.rcpt_tos, envelope.original_content))
        if fault == "cut":
            server.transport.abort()
        if fault:
            await asyncio.Event().wait()
        return f"250 2.0.0 queued as Q{len(self.sent)} for <{envelope.rcpt_tos[0]}>"
