"""The `models` and `prices` sections of config.yaml."""

from datetime import timedelta
from decimal import Decimal
from typing import Literal, Self

from pydantic import Field, model_validator

from core.contracts.settings import Duration, Section

DEFAULT = "default"
TRIAGE = "triage"
DEFAULT_KEY_VARIABLE = "COUNTERSIGN_MODEL_KEY"

Api = Literal["openai", "anthropic"]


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
        description="What the server speaks. Default: `anthropic` at api.anthropic.com, "
        "`openai` elsewhere.",
    )
    max_output_tokens: int = Field(
        default=8192, gt=0, description="The longest answer, reasoning included."
    )
    context_tokens: int = Field(
        default=128_000,
        ge=1000,
        description="The model's context. Past half of it, older turns are summarised.",
    )
    timeout: Duration = Field(
        default=timedelta(minutes=5), gt=timedelta(0), description="How long one attempt may take."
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
