"""The `tools.browser` section of config.yaml."""

from datetime import timedelta
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from core.base.urls import names_a_server
from core.contracts.section import Duration, Section, Words

_VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"


class Login(Section):
    site: str = Field(
        description="Where the sign-in form is, as in https://portal.example. "
        "Its scheme, host and port must match exactly."
    )
    user: str = Field(min_length=1, description="The user name.")
    password_variable: str = Field(
        pattern=f"^{_VARIABLE}$", description="The variable in .env that holds the password."
    )
    roles: Words = Field((), description="The requester needs one of these. Default: nobody.")
    crews: Words = Field((), description="The crews that may use it. Default: none.")

    @field_validator("site")
    @classmethod
    def _one_site(cls, site: str) -> str:
        url = site.strip() if "://" in site else f"https://{site.strip()}"
        if not names_a_server(url) or set(urlsplit(url).netloc) & set("*@%\\ "):
            raise ValueError("write the address of one site, as in https://portal.example")
        return url


class BrowserSettings(Section):
    cdp_variable: str = Field(
        "",
        pattern=f"^({_VARIABLE})?$",
        description="The variable in .env that holds a remote browser's DevTools URL. "
        "Default: a local Chromium.",
    )
    logins: dict[str, Login] = Field(
        default_factory=dict, description="Stored logins by name, for the action `log_in`."
    )
    at_once: int = Field(3, ge=1, description="Missions with an open browser, in one process.")
    keep_open: Duration = Field(
        timedelta(minutes=30),
        gt=timedelta(0),
        description="An unused browser is closed after this long, also while a card waits.",
    )

    @property
    def variables(self) -> list[str]:
        """Those that hold a secret."""
        passwords = (login.password_variable for login in self.logins.values())
        return [*filter(None, [self.cdp_variable]), *passwords]
