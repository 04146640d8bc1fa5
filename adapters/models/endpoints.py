"""Where each model lives, from the environment and config.yaml."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from adapters.models.settings import (
    DEFAULT,
    DEFAULT_KEY_VARIABLE,
    Api,
    ModelOptions,
    ModelsSettings,
    NamedModel,
)
from core.base.errors import BadSetting
from core.base.urls import names_a_server


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    url: str
    model: str
    api: Api
    key: str = field(repr=False)
    options: ModelOptions
    url_setting: str
    model_setting: str
    key_setting: str
    section: str
    """This and the three above are what a remedy tells the admin to change."""


def read_endpoints(env: Mapping[str, str], settings: ModelsSettings) -> dict[str, Endpoint]:
    """By name; empty when no model is configured."""
    default = _default_endpoint(env, settings)
    if default is None:
        if settings.named:
            raise BadSetting(
                "config.yaml lists models.named, but there is no default model. "
                "Set COUNTERSIGN_MODEL_URL and COUNTERSIGN_MODEL in .env."
            )
        return {}
    named = {
        name: _named_endpoint(env, f"models.named.{name}", model, default)
        for name, model in settings.named.items()
    }
    return {DEFAULT: default, **named}


def _default_endpoint(env: Mapping[str, str], options: ModelOptions) -> Endpoint | None:
    variables = ("COUNTERSIGN_MODEL_URL", "HERMES_API_BASE")
    url_setting = next((name for name in variables if env.get(name, "").strip()), None)
    model = env.get("COUNTERSIGN_MODEL", "").strip()
    key = _key(env, DEFAULT_KEY_VARIABLE)
    if url_setting is None:
        if not model and not key:
            return None
        raise BadSetting(
            f"{'COUNTERSIGN_MODEL' if model else DEFAULT_KEY_VARIABLE} is set, but "
            "COUNTERSIGN_MODEL_URL is not. Set it to the server's address, as in "
            "https://api.openai.com/v1."
        )
    if not model:
        raise BadSetting(
            f"{url_setting} is set, but COUNTERSIGN_MODEL is not. "
            "Set it to the model's name as the server spells it."
        )
    url = _base_url(env[url_setting], url_setting)
    return Endpoint(
        url=url,
        model=model,
        api=options.api or _usual_api(url),
        key=key,
        options=options,
        url_setting=url_setting,
        model_setting="COUNTERSIGN_MODEL",
        key_setting=DEFAULT_KEY_VARIABLE,
        section="models",
    )


def _named_endpoint(
    env: Mapping[str, str], section: str, named: NamedModel, default: Endpoint
) -> Endpoint:
    url = _base_url(named.url, f"{section}.url") if named.url else default.url
    same_server = url == default.url
    if named.key_variable:
        key, key_setting = _named_key(env, section, named.key_variable), named.key_variable
    elif same_server:
        key, key_setting = default.key, default.key_setting
    else:
        # The default model's key must not travel to another server.
        key, key_setting = "", f"{section}.key_variable"
    return Endpoint(
        url=url,
        model=named.model,
        api=named.api or (default.api if same_server else _usual_api(url)),
        key=key,
        options=named,
        url_setting=f"{section}.url" if named.url else default.url_setting,
        model_setting=f"{section}.model",
        key_setting=key_setting,
        section=section,
    )


def _named_key(env: Mapping[str, str], section: str, variable: str) -> str:
    if key := _key(env, variable):
        return key
    if re.fullmatch(r"[A-Z][A-Z0-9_]*", variable):
        raise BadSetting(
            f"{section}.key_variable names {variable}, which is not set. Add it to .env."
        )
    # This may be the key itself, so the message does not repeat it.
    raise BadSetting(
        f"{section}.key_variable must name a variable, such as ANTHROPIC_API_KEY. "
        "Put the key itself in .env under that name."
    )


def _key(env: Mapping[str, str], variable: str) -> str:
    key = env.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]*", key):
        raise BadSetting(
            f"{variable} holds a space or a character that no key has. Copy the key again."
        )
    return key


def _base_url(text: str, setting: str) -> str:
    text = text.strip()
    if not names_a_server(text) or " " in text or not text.isprintable():
        raise BadSetting(
            f"{setting} is not a web address. Write it as in http://localhost:11434/v1."
        )
    parts = urlsplit(text)
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise BadSetting(
            f"{setting} has a password, a ? or a # in it. Give the plain address, ending in /v1, "
            "and put the key in its own variable."
        )
    path = parts.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/messages")
    return f"{parts.scheme}://{parts.netloc}{path or '/v1'}"


def _usual_api(url: str) -> Api:
    return "anthropic" if urlsplit(url).hostname == "api.anthropic.com" else "openai"
