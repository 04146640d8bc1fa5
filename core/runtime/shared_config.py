"""On a shared database, every mission runs under the leader's settings.

Otherwise a worker that missed a change of config.yaml would open approvals under the old policy.
"""

from functools import lru_cache
from zoneinfo import ZoneInfo

from pydantic import Field

from core.approvals.standing import end_lapsed
from core.base.errors import BadSetting
from core.contracts.context import AppContext
from core.contracts.models import Model
from core.contracts.section import Section
from core.contracts.settings import Rules, Zone
from core.contracts.tool_rules import ToolRules
from core.people.directory import store_directory
from storage.tables.record import Fact
from storage.transaction import Transaction

_FACT = "leaders_rules"
_NO_MODEL = (
    "The gateway has a model, and the worker has none. Give it the gateway's "
    "COUNTERSIGN_MODEL_URL, COUNTERSIGN_MODEL and COUNTERSIGN_MODEL_KEY."
)


class _SharedConfig(Section):
    rules: Rules
    tool_rules: ToolRules = Field(default_factory=ToolRules)
    timezone: Zone | None
    switched_on: frozenset[str]
    allowed: frozenset[str]
    base_url: str
    links_are_public: bool
    has_model: bool


class _MissingModels:
    """The offline responder must not stand in for a model that the team has."""

    configured = True

    def chain(self, name: str | None) -> list[Model]:
        raise BadSetting(_NO_MODEL)

    async def close(self) -> None:
        """It has opened nothing."""


def publish_config(ctx: AppContext, tx: Transaction) -> None:
    store_directory(ctx.settings, tx)
    end_lapsed(ctx, tx)
    config = _SharedConfig(
        rules=ctx.settings,
        tool_rules=ctx.services.tool_rules,
        timezone=ctx.settings.team_zone.key if ctx.settings.team_zone else None,
        switched_on=ctx.settings.switched_on,
        allowed=ctx.settings.allowed,
        base_url=ctx.settings.base_url,
        links_are_public=ctx.settings.links_are_public,
        has_model=ctx.services.models.configured,
    )
    tx.facts.remove(id=_FACT)
    tx.facts.add(Fact(id=_FACT, value=config.model_dump_json(exclude_unset=True)))


@lru_cache(maxsize=1)
def _parsed(stored: str) -> _SharedConfig:
    return _SharedConfig.model_validate_json(stored)


def with_shared_config(ctx: AppContext, tx: Transaction) -> AppContext:
    """Models, prices, the network and which tools there are stay this machine's own."""
    if not (fact := tx.facts.get(_FACT)):
        return ctx
    config = _parsed(fact.value)
    if config.has_model and not ctx.services.models.configured:
        ctx = ctx.with_services(models=_MissingModels())
    return ctx.with_services(tool_rules=config.tool_rules).with_settings(
        **dict(config.rules),
        team_zone=ZoneInfo(config.timezone) if config.timezone else None,
        switched_on=config.switched_on,
        allowed=config.allowed,
        base_url=config.base_url,
        links_are_public=config.links_are_public,
    )


def require_a_model_like_the_leader(ctx: AppContext, tx: Transaction) -> None:
    if isinstance(with_shared_config(ctx, tx).services.models, _MissingModels):
        raise BadSetting(_NO_MODEL)
