"""On a shared database every mission runs under the rules of the gateway that led last.

Otherwise a worker that missed a change of config.yaml would open approvals under the old policy.
"""

from dataclasses import replace
from functools import lru_cache
from zoneinfo import ZoneInfo

from core.config import Section
from core.desk import Desk
from core.errors import BadSetting
from core.models.contract import Model
from core.settings import Rules, Zone
from storage.tables.record import Fact
from storage.transaction import Transaction

_FACT = "leaders_rules"
_NO_MODEL = (
    "The gateway has a model, and the worker has none. Give it the gateway's "
    "COUNTERSIGN_MODEL_URL, COUNTERSIGN_MODEL and COUNTERSIGN_MODEL_KEY."
)


class _Noted(Section):
    rules: Rules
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


def note_rules(desk: Desk, tx: Transaction) -> None:
    noted = _Noted(
        rules=desk.rules,
        timezone=desk.timezone.key if desk.timezone else None,
        switched_on=desk.switched_on,
        allowed=desk.allowed,
        base_url=desk.base_url,
        links_are_public=desk.links_are_public,
        has_model=desk.models.configured,
    )
    tx.facts.remove(id=_FACT)
    tx.facts.add(Fact(id=_FACT, value=noted.model_dump_json(exclude_unset=True)))


@lru_cache(maxsize=1)
def _parsed(stored: str) -> _Noted:
    return _Noted.model_validate_json(stored)


def under_leaders_rules(desk: Desk, tx: Transaction) -> Desk:
    """Models, prices, tools and the network stay this machine's own."""
    if not (fact := tx.facts.get(_FACT)):
        return desk
    noted = _parsed(fact.value)
    return replace(
        desk,
        rules=noted.rules,
        timezone=ZoneInfo(noted.timezone) if noted.timezone else None,
        switched_on=noted.switched_on,
        allowed=noted.allowed,
        base_url=noted.base_url,
        links_are_public=noted.links_are_public,
        models=_MissingModels() if noted.has_model and not desk.models.configured else desk.models,
    )


def require_a_model_like_the_leader(desk: Desk, tx: Transaction) -> None:
    if isinstance(under_leaders_rules(desk, tx).models, _MissingModels):
        raise BadSetting(_NO_MODEL)
