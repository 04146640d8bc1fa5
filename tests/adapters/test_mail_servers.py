"""A server on another machine is reached through TLS or not at all."""

import pytest

from adapters.mail import imap, servers, smtp
from core.base.errors import BadSetting
from core.contracts.mailbox import Mailbox
from tests.fakes.mail import SUPPORT, MailHost
from tests.fakes.mail.dovecot import PASSWORD

ENV = {"MAIL_PASSWORD": PASSWORD}


@pytest.mark.parametrize(
    ("url", "needed"),
    [("smtp://mail.example", True), ("imap://mail.example", True), ("imap://localhost", False)],
)
def test_only_this_machine_is_spoken_to_in_the_clear(url, needed):
    assert servers.server_at(url).needs_starttls is needed


@pytest.mark.parametrize("protocol", [imap, smtp])
async def test_starttls_checks_the_certificate(protocol, monkeypatch):
    monkeypatch.setattr(servers, "is_on_this_machine", lambda url: False)
    async with MailHost() as host:
        mailbox = Mailbox(
            address=SUPPORT,
            imap=f"imap://localhost:{host.imap.plain_port}",
            smtp=f"smtp://localhost:{host.smtp.starttls_port}",
            password_variable="MAIL_PASSWORD",
        )

        with pytest.raises((BadSetting, ConnectionError), match="certificate"):
            async with protocol.signed_in(mailbox, ENV):
                pass
        trusting = mailbox.model_copy(update={"ca_file": str(host.certificate)})
        async with protocol.signed_in(trusting, ENV) as client:
            assert client is not None
