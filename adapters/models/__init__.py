"""Model servers: OpenAI-compatible ones, and Anthropic's own API."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from adapters.models.settings import DEFAULT, TRIAGE, ModelsSettings, Price, read_endpoints
from core.base.errors import BadSetting

if TYPE_CHECKING:
    from adapters.models.client import ServedModel
    from core.contracts.models import Model, Models

__all__ = ["ModelsSettings", "Price", "build_models"]


def build_models(
    env: Mapping[str, str], models: ModelsSettings, prices: Mapping[str, Price]
) -> Models:
    """Checks the settings, and opens nothing until a model is called."""
    # Every command reads the settings of this package, and most call no model.
    from adapters.models.client import ServedModel
    from adapters.models.patience import Patience

    endpoints = read_endpoints(env, models)
    patience = {endpoint.url: Patience() for endpoint in endpoints.values()}
    return _ConfiguredModels(
        {
            name: ServedModel(e, prices.get(e.model), patience[e.url])
            for name, e in endpoints.items()
        }
    )


class _ConfiguredModels:
    def __init__(self, models: Mapping[str, ServedModel]) -> None:
        self._models = models

    @property
    def configured(self) -> bool:
        return bool(self._models)

    def chain(self, name: str | None) -> list[Model]:
        if name is None or (name == TRIAGE and name not in self._models):
            name = DEFAULT
        if not self._models:
            raise BadSetting(
                "No model is configured. Set COUNTERSIGN_MODEL_URL and COUNTERSIGN_MODEL in .env."
            )
        if name not in self._models:
            raise BadSetting(
                f"There is no model named {name}. Add it under models.named in config.yaml, "
                f"or use one of: {', '.join(self._models)}."
            )
        fallbacks = self._models[name].endpoint.options.fallbacks
        return [self._models[link] for link in dict.fromkeys([name, *fallbacks])]

    async def close(self) -> None:
        for model in self._models.values():
            await model.close()
