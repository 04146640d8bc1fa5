"""Which server does a job, as the environment says."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from core.base.urls import names_a_server

OPENAI = "openai-compatible"


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    provider: str
    url: str
    model: str
    key: str = field(repr=False)
    key_header: str = "Authorization"
    url_variable: str
    model_variable: str
    key_variable: str

    @property
    def headers(self) -> dict[str, str]:
        scheme = "Bearer " if self.key_header == "Authorization" else ""
        return {self.key_header: scheme + self.key} if self.key else {}

    @property
    def fault(self) -> str:
        """What is wrong with the settings, and the remedy."""
        if not names_a_server(self.url):
            return f"Set {self.url_variable} to an address that starts with https:// or http://."
        if not self.model:
            return f"Set {self.model_variable} to the name of a model at {self.url_variable}."
        if not (self.key.isascii() and self.key.isprintable()):
            return f"{self.key_variable} holds a character that no key has. Copy it again."
        return ""


def setting(env: Mapping[str, str], name: str, default: str = "") -> str:
    return env.get(name, "").strip() or default


def compatible(env: Mapping[str, str], job: str) -> Endpoint | None:
    """The OpenAI-compatible server in COUNTERSIGN_<job>_URL, _MODEL and _KEY."""
    url, model, key = (f"COUNTERSIGN_{job}_{part}" for part in ("URL", "MODEL", "KEY"))
    # Half a set-up must not send the work to another provider instead.
    if not any(setting(env, name) for name in (url, model, key)):
        return None
    return Endpoint(
        provider=OPENAI,
        url=setting(env, url).rstrip("/"),
        model=setting(env, model),
        key=setting(env, key),
        url_variable=url,
        model_variable=model,
        key_variable=key,
    )


def hosted(
    env: Mapping[str, str], provider: str, *, url: str, model: str, key_header: str
) -> Endpoint | None:
    """The provider with a key in <PROVIDER>_API_KEY. _API_URL and _MODEL replace defaults."""
    prefix = provider.upper()
    if not setting(env, f"{prefix}_API_KEY"):
        return None
    return Endpoint(
        provider=provider,
        url=setting(env, f"{prefix}_API_URL", url).rstrip("/"),
        model=setting(env, f"{prefix}_MODEL", model),
        key=setting(env, f"{prefix}_API_KEY"),
        key_header=key_header,
        url_variable=f"{prefix}_API_URL",
        model_variable=f"{prefix}_MODEL",
        key_variable=f"{prefix}_API_KEY",
    )
