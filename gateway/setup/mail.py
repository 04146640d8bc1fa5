"""Connects a mailbox, by question and answer or from options. It is saved once it works."""

import asyncio
import base64
import hashlib
import re
import secrets
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

import typer
from pydantic import ValidationError

from adapters.mail.credentials import request_token
from core.base.errors import BadSetting
from core.contracts.mailbox import Mailbox, OAuth
from gateway.config import chat_problem
from gateway.doctor.mail_checks import check_mailbox
from gateway.doctor.runner import any_failed
from gateway.setup.prompts import ask, heading, pick
from gateway.setup.state import SetupState, say

_WAYS = {
    "password": "A password, or an app password",
    "google": "Gmail, with OAuth",
    "microsoft": "Microsoft 365, with OAuth",
}
_SERVERS = {
    "google": ("imaps://imap.gmail.com", "smtps://smtp.gmail.com"),
    "microsoft": ("imaps://outlook.office365.com", "smtp://smtp.office365.com"),
}
_APPS = {
    "google": "In the Google Cloud console, make an OAuth client of the type Desktop app.",
    "microsoft": "In Entra, register an app with IMAP.AccessAsApp and SMTP.SendAsApp, and give it "
    "the mailbox in Exchange.",
}
_GOOGLE_CONSENT = "https://accounts.google.com/o/oauth2/v2/auth"
# Nothing listens there, so the sign-in also works when the browser is on another machine.
_REDIRECT = "http://127.0.0.1:8459"
_LETTER_CREWS = ["support_reply", "life_admin"]


def present_settings(state: SetupState, address: str) -> tuple[str, dict[str, Any]]:
    """The mailbox's name, and what config.yaml says of it or else a start."""
    for name, box in state.config.mail.items():
        if box.address.lower() == address.lower():
            return name, box.model_dump(mode="json", exclude_unset=True)
    name = re.sub(r"[^a-z0-9]+", "_", address.partition("@")[0].lower()).strip("_")
    while not name[:1].isalpha() or name in state.config.mail:
        name = f"mail_{name}"
    usual = {"password_variable": f"{name.upper()}_MAIL_PASSWORD", "crews": _LETTER_CREWS}
    return name, {"address": address} | usual


def checked(settings: Mapping[str, Any]) -> Mailbox:
    try:
        mailbox = Mailbox.model_validate({k: v for k, v in settings.items() if v})
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        raise BadSetting(f"{'.'.join(map(str, first['loc'])) or 'The mailbox'}: {cause}.") from None
    if mailbox.new_mail_to and (problem := chat_problem(mailbox.new_mail_to)):
        raise BadSetting(problem)
    return mailbox


def save_if_working(
    state: SetupState, name: str, mailbox: Mailbox, values: Mapping[str, str], *, check: bool = True
) -> bool:
    findings = asyncio.run(check_mailbox(name, mailbox, state.env_with(values))) if check else []
    if any_failed(state.print_masked(findings, *values.values())):
        say(f"Nothing was saved for {mailbox.address}.")
        return False
    state.save(values)
    state.save_mailbox(name, mailbox)
    return True


def connect_mailbox(state: SetupState) -> bool:
    heading("Mail")
    known = next((box.address for box in state.config.mail.values()), "")
    while address := ask(
        "The mailbox's address (Enter skips)" if not known else "The address", known
    ):
        name, settings = present_settings(state, address)
        try:
            values = _ask_for_access(state, name, settings)
            _ask_for_use(settings)
            if save_if_working(state, name, checked(settings), values):
                return True
        except (BadSetting, ConnectionError) as error:
            say(str(error))
        if not typer.confirm("Try again?", default=True):
            break
        known = address
    return False


def _ask_for_access(state: SetupState, name: str, settings: dict[str, Any]) -> dict[str, str]:
    [way] = pick("How does it sign in? Enter for a password", _WAYS) or ["password"]
    domain, prefix = settings["address"].rpartition("@")[2], f"{name.upper()}_MAIL"
    imap, smtp = _SERVERS.get(way, (f"imaps://imap.{domain}", f"smtps://smtp.{domain}"))
    settings["imap"] = ask("Its IMAP server", settings.get("imap", imap))
    settings["smtp"] = ask("Its SMTP server", settings.get("smtp", smtp))
    if way == "password":
        settings["user"] = ask("The user, if it is not the address", settings.get("user", ""))
        variable = settings.get("password_variable") or f"{prefix}_PASSWORD"
        settings |= {"password_variable": variable, "oauth": None}
        return {variable: ask("The password (not shown)", state.env.get(variable, ""), secret=True)}
    say(_APPS[way])
    app = settings.get("oauth") or {"client_secret_variable": f"{prefix}_CLIENT_SECRET"}
    app["client_id"] = ask("The client's id", app.get("client_id", ""))
    variable = app["client_secret_variable"]
    values = {variable: ask("Its secret (not shown)", state.env.get(variable, ""), secret=True)}
    settings |= {"password_variable": None, "oauth": app}
    if way == "microsoft":
        app.pop("refresh_token_variable", None)
        app["tenant"] = ask("The directory's (tenant's) id", app.get("tenant", ""))
        return values
    app.pop("tenant", None)
    variable = app.setdefault("refresh_token_variable", f"{prefix}_REFRESH_TOKEN")
    oauth = checked(settings).oauth
    assert oauth is not None
    return values | {variable: _google_consent(oauth, settings["address"], state.env_with(values))}


def _google_consent(oauth: OAuth, address: str, env: Mapping[str, str]) -> str:
    """The refresh token."""
    verifier = secrets.token_urlsafe(48)
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=")
    query = {
        "client_id": oauth.client_id,
        "redirect_uri": _REDIRECT,
        "response_type": "code",
        "scope": "https://mail.google.com/",
        "code_challenge": challenge.decode(),
        "code_challenge_method": "S256",
        "access_type": "offline",
        "prompt": "consent",
        "login_hint": address,
    }
    say(f"Open this and allow access. The browser then fails to load {_REDIRECT}, as it should.")
    say(f"{_GOOGLE_CONSENT}?{urlencode(query)}")
    landed = parse_qs(urlsplit(ask("Paste the address of that page", secret=True)).query)
    if "code" not in landed:
        raise BadSetting("That address has no code. Allow access, and copy the whole address.")
    grant = {"grant_type": "authorization_code", "code": landed["code"][0]}
    grant |= {"code_verifier": verifier, "redirect_uri": _REDIRECT}
    return str(asyncio.run(request_token(oauth, env, grant)).get("refresh_token", ""))


def _ask_for_use(settings: dict[str, Any]) -> None:
    question = "Send an approved letter at once? No files it under Drafts"
    sends = typer.confirm(question, default=settings.get("on_approval") == "send")
    settings["on_approval"] = "send" if sends else "draft"
    question = "The chat for new mail, such as slack:C0SUPPORT (none: only answers to our letters)"
    chat = ask(question, settings.get("new_mail_to", "none"))
    settings["new_mail_to"] = None if chat == "none" else chat
    drafts = chat != "none" and typer.confirm("Draft a reply to each new mail?", default=True)
    settings["new_mail_crew"] = settings.get("new_mail_crew", "support_reply") if drafts else None
