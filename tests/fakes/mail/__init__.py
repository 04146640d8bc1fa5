"""A team's mail provider: Dovecot, an SMTP server, and an OAuth token service, all on loopback."""

import asyncio
import secrets
import shutil
import smtplib
import tempfile
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid
from pathlib import Path

from aiohttp import web
from imapclient import IMAPClient

from tests.fakes.mail.dovecot import PASSWORD, Dovecot
from tests.fakes.mail.smtp import SmtpServer, parsed
from tests.fakes.server import FakeServer, until
from tests.fakes.tls import self_signed

SUPPORT, DANA = "support@shop.example", "dana@customer.example"
SERVER = "mx.shop.example"
CLIENT_SECRET, REFRESH_TOKEN = "secret-of-the-app-0123", "refresh-token-0123456"


def letter(text, *, sender=f"Dana Roth <{DANA}>", subject=None, to=None, files=(), **headers):
    """`to` is the mail that it answers. In a header's name, _ stands for -."""
    mail = EmailMessage(SMTP)
    usual = {"From": sender, "To": SUPPORT, "Date": formatdate()}
    usual["Message-ID"] = make_msgid(domain="customer.example")
    usual["Subject"] = subject or (f"Re: {to['Subject'].removeprefix('Re: ')}" if to else "My bike")
    if to:
        usual["In-Reply-To"] = to["Message-ID"]
        usual["References"] = f"{to['References'] or ''} {to['Message-ID']}".strip()
    for name, value in (usual | {k.replace("_", "-"): v for k, v in headers.items()}).items():
        if value is not None:
            mail[name] = value
    mail.set_content(text)
    for name, data in dict(files).items():
        mail.add_attachment(data, maintype="application", subtype="octet-stream", filename=name)
    return mail


def bounce(sent, recipient, action="failed"):
    return (
        f"From: MAILER-DAEMON@{SERVER}\r\nTo: {SUPPORT}\r\nSubject: Undelivered Mail\r\n"
        f"Message-ID: {make_msgid(domain=SERVER)}\r\nAuto-Submitted: auto-replied\r\n"
        'Content-Type: multipart/report; report-type=delivery-status; boundary="b"\r\n\r\n'
        "--b\r\n\r\nYour message could not be delivered.\r\n"
        f"--b\r\nContent-Type: message/delivery-status\r\n\r\nReporting-MTA: dns; {SERVER}\r\n\r\n"
        f"Final-Recipient: rfc822; {recipient}\r\nAction: {action}\r\nStatus: 5.2.2\r\n"
        "Diagnostic-Code: smtp; 552 5.2.2 Mailbox full\r\n\r\n"
        "--b\r\nContent-Type: message/rfc822\r\n\r\n".encode()
        + sent.source
        + b"\r\n--b--\r\n"
    )


class MailHost(FakeServer):
    def __init__(self):
        self.tokens: set[str] = set()
        self.grants: list[dict] = []

    def routes(self, router):
        router.add_post("/token", self._token)
        router.add_post("/introspect", self._introspect)

    async def _token(self, request):
        self.grants.append(form := dict(await request.post()))
        granted = {
            "client_credentials": form.get("scope") == "https://outlook.office365.com/.default",
            "refresh_token": form.get("refresh_token") == REFRESH_TOKEN,
            "authorization_code": form.get("code") == "granted" and "code_verifier" in form,
        }
        if form.get("client_secret") != CLIENT_SECRET or not granted.get(form.get("grant_type")):
            return web.json_response({"error": "invalid_grant"}, status=400)
        self.tokens.add(token := secrets.token_hex(12))
        lasting = {"refresh_token": REFRESH_TOKEN} if "code" in form else {}
        return web.json_response({"access_token": token, "expires_in": 3599} | lasting)

    async def _introspect(self, request):
        active = (await request.post()).get("token") in self.tokens
        return web.json_response({"active": active, "email": SUPPORT})

    async def __aenter__(self):
        await self.start()
        self._folder = Path(tempfile.mkdtemp(prefix="mail-"))
        self._folder.chmod(0o755)
        tls, self.certificate = self_signed("localhost", self._folder)
        self.smtp = SmtpServer(tls, self.tokens.__contains__)
        self.imap = Dovecot(self._folder, self.certificate, f"{self.url}/introspect")
        self.sent = self.smtp.sent
        await self.smtp.start()
        await self.imap.start()
        return self

    async def __aexit__(self, *error):
        await self.imap.stop()
        await self.smtp.stop()
        await self.stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    def connect(self, gateway):
        self.settings = {
            "address": SUPPORT,
            "imap": f"imaps://localhost:{self.imap.port}",
            "smtp": f"smtps://localhost:{self.smtp.port}",
            "ca_file": str(self.certificate),
            "password_variable": "SUPPORT_MAIL_PASSWORD",
            "crews": ["reply_desk", "support_reply", "life_admin"],
            "on_approval": "send",
            "trusted_server": SERVER,
        }
        gateway.config["mail"] = {"support": self.settings}
        gateway.env["SUPPORT_MAIL_PASSWORD"] = PASSWORD

    async def deliver(self, mail, *, proved=False, to=SUPPORT):
        """The team's server adds its line on top, whatever the sender wrote."""
        source = mail if isinstance(mail, bytes) else mail.as_bytes()
        domain = parsed(source)["From"].addresses[0].domain if proved else "unknown.example"
        verdict = "pass" if proved else "none"
        line = f"Authentication-Results: {SERVER}; dmarc={verdict} header.from={domain}\r\n"

        def hand_over():
            with smtplib.LMTP("127.0.0.1", self.imap.lmtp_port, "localhost") as server:
                server.sendmail("sender@customer.example", [to], line.encode() + source)

        await asyncio.to_thread(hand_over)
        return mail

    async def folder(self, name):
        """Its mails, each with its flags."""

        def read():
            with IMAPClient("127.0.0.1", self.imap.plain_port, ssl=False) as client:
                client.login(SUPPORT, PASSWORD)
                client.select_folder(name, readonly=True)
                found = client.fetch(client.search(), ["BODY.PEEK[]", "FLAGS"]).values()
                return [(one[b"BODY[]"], set(one[b"FLAGS"]) - {rb"\Recent"}) for one in found]

        return await asyncio.to_thread(read)

    async def sent_mail(self, containing="", *, to=None):
        def found():
            fitting = (one for one in self.sent if to is None or to in one.recipients)
            return next((one for one in fitting if containing in one.text), None)

        return await until(found, lambda: "\n\n".join(one.text for one in self.sent))
