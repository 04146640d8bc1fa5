"""Which models there are and where each is served, from config.yaml and the environment."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from decimal import Decimal
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from core.base.errors import BadSetting
from core.base.urls import names_a_server
from core.contracts.section import Duration, Section

DEFAULT = "default"
TRIAGE = "triage"
DEFAULT_KEY_VARIABLE = "COUNTERSIGN_MODEL_KEY"
WORKSPACE_VARIABLE = "ANTHROPIC_WORKSPACE_ID"

Api = Literal["openai", "responses", "anthropic"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]

_USUAL_APIS: dict[str, Api] = {"api.anthropic.com": "anthropic", "api.openai.com": "responses"}
_WORKSPACE = r"^[A-Za-z0-9_-]+$"
_REASONS_UNASKED = re.compile(
    r"(?:^|[/.])(?:gpt-[5-9]|o\d|claude-[a-z]+-[5-9]|gemini-(?:2\.5|[3-9]|flash|pro)|grok-[4-9])"
)
_ROOM_TO_REASON = 32_000


class Price(Section):
    input: Decimal = Field(ge=0, description="US dollars for a million prompt tokens.")
    output: Decimal = Field(ge=0, description="US dollars for a million answer tokens.")
    cache_read: Decimal | None = Field(
        default=None, ge=0, description="For tokens read from the prompt cache. Default: `input`."
    )
    cache_write: Decimal | None = Field(
        default=None, ge=0, description="For tokens written to the prompt cache. Default: `input`."
    )


class ModelOptions(Section):
    api: Api | None = Field(
        default=None,
        description="What the server speaks: `openai` is chat completions, and `responses` is "
        "OpenAI's Responses API. Default: `responses` at api.openai.com, `anthropic` at "
        "api.anthropic.com, `openai` elsewhere.",
    )
    reasoning_effort: Effort | None = Field(
        default=None,
        description="How much the model [reasons](models.md#reasoning). Default: the model's own.",
    )
    workspace_id: str | None = Field(
        default=None,
        pattern=_WORKSPACE,
        description=f"For an Anthropic key that spans workspaces. Default: `{WORKSPACE_VARIABLE}`.",
    )
    max_output_tokens: int = Field(
        default=8192,
        gt=0,
        description="The longest answer, reasoning included. Unless it is set, a model that "
        "[reasons](models.md#reasoning) gets 32,000.",
    )
    context_tokens: int = Field(
        default=128_000,
        ge=1000,
        description="The model's window, unless the server reports a smaller one. Past half of it, "
        "older turns are summarised.",
    )
    small: bool | None = Field(
        default=None,
        description="Ask the model short, single questions. Default: true if the server reports "
        "fewer than 5 billion parameters.",
    )
    timeout: Duration = Field(
        default=timedelta(minutes=5),
        gt=timedelta(0),
        description="How long one attempt may take. If it is not set, a server of your own may "
        "take up to an hour, as long as it is never silent for this long.",
    )
    tools: Literal["native", "json"] = Field(
        default="native",
        description="`json` describes tools in the prompt, for a model without tool calling.",
    )
    fallbacks: tuple[str, ...] = Field(
        default=(), description="Named models, or `default`, to try in order when this one fails."
    )


class NamedModel(ModelOptions):
    model: str = Field(min_length=1, description="The model's name as the provider spells it.")
    url: str | None = Field(
        default=None,
        description="The server, ending in /v1. Default: the default model's server and key.",
    )
    key_variable: str | None = Field(
        default=None, description="The name of the variable in .env that holds the key."
    )


class ModelsSettings(ModelOptions):
    """The options at the top are the default model's."""

    named: dict[str, NamedModel] = Field(
        default_factory=dict,
        description="Further models, for crews, steps and fallbacks. One named `triage` sorts "
        "incoming messages.",
    )

    @property
    def key_variables(self) -> set[str]:
        """The variables whose values are model keys."""
        named = {model.key_variable for model in self.named.values() if model.key_variable}
        return {DEFAULT_KEY_VARIABLE, *named}

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if DEFAULT in self.named:
            raise ValueError(f"the name {DEFAULT} is kept for COUNTERSIGN_MODEL. Choose another")
        known: dict[str, ModelOptions] = {DEFAULT: self, **self.named}
        for owner, options in known.items():
            for fallback in options.fallbacks:
                if fallback not in known:
                    raise ValueError(
                        f"the {owner} model falls back to {fallback}, which is not under "
                        f"models.named. The names are {', '.join(known)}"
                    )
        return self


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
    headers: Mapping[str, str] = field(default_factory=dict)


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
    return {name: _completed(env, one) for name, one in {DEFAULT: default, **named}.items()}


def _completed(env: Mapping[str, str], endpoint: Endpoint) -> Endpoint:
    """With the defaults that depend on the model and its server."""
    options = endpoint.options
    asked_to_reason = options.reasoning_effort not in (None, "none")
    reasons = asked_to_reason or _REASONS_UNASKED.search(endpoint.model)
    if reasons and "max_output_tokens" not in options.model_fields_set:
        options = options.model_copy(update={"max_output_tokens": _ROOM_TO_REASON})
    workspace = options.workspace_id
    if not workspace and "anthropic" in (endpoint.api, _usual_api(endpoint.url)):
        workspace = env.get(WORKSPACE_VARIABLE, "").strip()
    if workspace and not re.fullmatch(_WORKSPACE, workspace):
        raise BadSetting(
            f"{WORKSPACE_VARIABLE} is not a workspace's id. Copy the one that begins with wrkspc_ "
            "from Anthropic's console."
        )
    headers = {"anthropic-workspace-id": workspace} if workspace else {}
    return replace(endpoint, options=options, headers=headers)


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
        workspace = named.workspace_id or default.options.workspace_id
        named = named.model_copy(update={"workspace_id": workspace})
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
    path = re.sub(r"/(?:chat/completions|messages|responses)\Z", "", parts.path.rstrip("/"))
    return f"{parts.scheme}://{parts.netloc}{path or '/v1'}"


def _usual_api(url: str) -> Api:
    return _USUAL_APIS.get(urlsplit(url).hostname or "", "openai")
