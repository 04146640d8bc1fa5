"""`setup` connects a mailbox, and `doctor` checks it, against real servers."""

import json

import pytest

from gateway.config import read_config
from gateway.environment import read_dotenv
from tests.fakes.command import at_a_terminal, run
from tests.fakes.mail import CLIENT_SECRET, REFRESH_TOKEN, SUPPORT
from tests.fakes.mail.dovecot import PASSWORD


@pytest.fixture
def fresh(home, mail):
    """It has no mailbox yet, and trusts the servers' certificate as the system's."""
    home.config = None
    del home.env["SUPPORT_MAIL_PASSWORD"]
    home.env["SSL_CERT_FILE"] = str(mail.certificate)
    return home


async def findings(home):
    ran = await run(home, "doctor", "--json")
    report = json.loads(ran.out)
    checks = report["checks"] if isinstance(report, dict) else report
    return {one["id"]: one for one in checks if one["id"].startswith("mail")}


def statuses(found):
    return {id: one["status"] for id, one in found.items()}


WORKING = dict.fromkeys(("mail.support.imap", "mail.support.smtp", "mail.support"), "OK")


async def test_options_connect_a_mailbox_only_with_the_right_password(fresh, mail):
    options = ["--mail", SUPPORT, "--imap", mail.settings["imap"], "--smtp", mail.settings["smtp"]]

    wrong = await run(
        fresh, "setup", *options, "--stdin", stdin="SUPPORT_MAIL_PASSWORD=mistyped-01"
    )
    assert (wrong.status, read_config(fresh.home).mail) == (1, {})
    assert "refused support@shop.example" in wrong.out
    assert "mistyped" not in wrong.out

    right = await run(
        fresh, "setup", *options, "--stdin", stdin=f"SUPPORT_MAIL_PASSWORD={PASSWORD}"
    )
    assert right.status == 0, right.out + right.err
    assert read_config(fresh.home).mail["support"].on_approval == "draft"
    found = await findings(fresh)
    assert statuses(found) == WORKING
    assert (
        "with IDLE. Letters are filed in Entwürfe and Versandt"
        in found["mail.support.imap"]["detail"]
    )
    assert mail.sent == []


async def test_gmails_consent_is_given_at_a_terminal(fresh, mail):
    app = {
        "client_id": "app",
        "client_secret_variable": "APP_SECRET",
        "token_url": f"{mail.url}/token",
    }
    box = {key: mail.settings[key] for key in ("address", "imap", "smtp", "crews")}
    box["oauth"] = app | {"refresh_token_variable": "APP_TOKEN"}
    fresh.config = {"mail": {"support": box}}

    async with at_a_terminal(fresh, "setup") as terminal:
        await terminal.answer("Which ones?", "mail")
        await terminal.answer("address", "")
        await terminal.answer("How does it sign in?", "2")
        for kept in ("IMAP", "SMTP", "client's id"):
            await terminal.answer(kept, "")
        await terminal.answer("(not shown): ", CLIENT_SECRET)
        await terminal.shows("code_challenge_method=S256")
        await terminal.answer("that page: ", "http://127.0.0.1:8459/?code=granted&scope=mail")
        await terminal.answer("Send an approved letter at once?", "y")
        await terminal.answer("The chat for new mail", "")
        await terminal.shows("Which one?")
        assert CLIENT_SECRET not in terminal.screen

    fresh.config = None
    saved = read_dotenv(fresh.home / ".env")
    assert saved == {"APP_SECRET": CLIENT_SECRET, "APP_TOKEN": REFRESH_TOKEN}
    assert read_config(fresh.home).mail["support"].on_approval == "send"
    assert statuses(await findings(fresh)) == WORKING


async def test_microsoft_365_signs_in_as_an_app_with_one_token_for_both_servers(home, mail):
    del mail.settings["password_variable"]
    app = {"client_id": "app", "client_secret_variable": "APP_SECRET", "tenant": "shop.example"}
    mail.settings["oauth"] = app | {"token_url": f"{mail.url}/token"}

    home.env["APP_SECRET"] = CLIENT_SECRET
    assert statuses(await findings(home)) == WORKING
    assert [grant["grant_type"] for grant in mail.grants] == ["client_credentials"]

    home.env["APP_SECRET"] = "run-out-0123456"
    assert (
        "refused to give a token (invalid_grant)"
        in (await findings(home))["mail.support.imap"]["detail"]
    )


@pytest.mark.parametrize(
    ("change", "failed", "said"),
    [
        ({"ca_file": None}, "mail.support.smtp", "is not trusted"),
        ({"ca_file": "missing.pem"}, "mail.support.imap", "cannot be read as a certificate"),
        ({"folder": "Nowhere"}, "mail.support.imap", "The folder Nowhere cannot be opened"),
        ({"password_variable": "UNSET"}, "mail.support.smtp", "UNSET is not set"),
        ({"crews": ["suport_reply"]}, "mail.support", "no crew named suport_reply"),
        ({"new_mail_to": "slack:C0SUPPORT"}, "mail.support", "Slack is switched off"),
    ],
)
async def test_doctor_names_what_is_wrong(home, mail, change, failed, said):
    mail.settings |= change

    found = (await findings(home))[failed]

    assert found["status"] == "FAILED"
    assert said in found["detail"]


async def test_a_certificate_for_another_name_is_refused(home, mail):
    mail.settings["imap"] = mail.settings["imap"].replace("localhost", "127.0.0.1")

    assert "mismatch" in (await findings(home))["mail.support.imap"]["detail"]
