"""The `mail` section of config.yaml."""

from datetime import timedelta
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from core.base.urls import is_on_this_machine, names_a_server
from core.contracts.section import AddressText, Duration, Section, Words

Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


def _mail_address(text: str) -> str:
    # Its patterns are slow to compile, and every command imports the settings.
    from core.base.mail_addresses import addresses_in

    if addresses_in(text) != [text] or not text.isascii():
        raise ValueError(f"{text!r} is not a mail address. Write it like support@shop.example")
    return text


def _server(protocol: str) -> AfterValidator:
    def check(url: str) -> str:
        if not names_a_server(url, (protocol, f"{protocol}s")):
            raise ValueError(f"write it like {protocol}s://{protocol}.shop.example")
        if "@" in urlsplit(url).netloc:
            raise ValueError("leave the user and the password out. They have settings of their own")
        return url

    return AfterValidator(check)


def _token_url(url: str) -> str:
    if not names_a_server(url, ("https", "http") if is_on_this_machine(url) else ("https",)):
        raise ValueError("it gets the client's secret, so it must start with https://")
    return url


class OAuth(Section):
    """Gmail needs `refresh_token_variable`, and Microsoft 365 `tenant`."""

    client_id: str = Field(description="Of the app that you registered.")
    client_secret_variable: Variable = Field(description="The variable with the app's secret.")
    refresh_token_variable: Variable | None = Field(None, description="`setup` fills it in.")
    tenant: str | None = Field(None, pattern=r"^[\w.-]+$", description="The directory's id.")
    token_url: Annotated[str, AfterValidator(_token_url)] | None = Field(
        None, description="For another provider. Default: Google's, or the tenant's."
    )

    @model_validator(mode="after")
    def _has_one_grant(self) -> Self:
        if bool(self.refresh_token_variable) == bool(self.tenant):
            raise ValueError("give refresh_token_variable for Gmail, or tenant for Microsoft 365")
        return self


class Mailbox(Section):
    address: Annotated[str, AfterValidator(_mail_address)] = Field(
        description="Letters are sent from it."
    )
    name: str = Field("", description="The sender's name in letters. Default: the team's.")
    imap: Annotated[str, _server("imap")] = Field(
        description="imaps://HOST, or imap://HOST for STARTTLS."
    )
    smtp: Annotated[str, _server("smtp")] = Field(
        description="smtps://HOST, or smtp://HOST for STARTTLS."
    )
    user: str = Field("", description="Default: the address.")
    password_variable: Variable | None = Field(None, description="The variable with the password.")
    oauth: OAuth | None = Field(None, description="In place of a password.")
    ca_file: str | None = Field(None, description="The certificate of a private authority.")
    crews: Words = Field((), description="Whose approved letters use this mailbox.")
    on_approval: Literal["draft", "send"] = Field(
        "draft", description="draft: file the letter under Drafts. send: send it."
    )
    new_mail_to: AddressText | None = Field(
        None, description="The chat for new mail. Default: only answers to our letters are heard."
    )
    new_mail_crew: str | None = Field(None, description="Drafts a reply to each new mail.")
    folder: str = Field("INBOX", description="The folder to watch.")
    poll: Duration = Field(
        timedelta(seconds=60),
        ge=timedelta(seconds=1),
        le=timedelta(minutes=25),
        description="The longest time between two looks, with IDLE or without.",
    )
    trusted_server: str | None = Field(
        None, description="Your server's name in Authentication-Results. It lets `people` ask here."
    )

    @property
    def login(self) -> str:
        return self.user or self.address

    @property
    def variables(self) -> list[str]:
        oauth = self.oauth
        of_app = [oauth.client_secret_variable, oauth.refresh_token_variable] if oauth else []
        return [name for name in (self.password_variable, *of_app) if name]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.password_variable) == bool(self.oauth):
            raise ValueError("give either password_variable or oauth, and not both")
        if self.new_mail_crew and not self.new_mail_to:
            raise ValueError("new_mail_crew needs new_mail_to, the chat where its drafts wait")
        return self
