"""What is wrong with the gateway right now."""

from datetime import datetime, timedelta

from core.base.wording import moment
from core.contracts.addresses import Address
from core.contracts.cards import say
from core.contracts.context import AppContext
from core.outbox.queue import other_route, post
from core.people.permissions import admins
from storage.tables.record import Fact
from storage.transaction import Transaction

LONG_OUTAGE = timedelta(minutes=15)
_PLATFORMS = "gateway_platforms"


def note_platforms(ctx: AppContext, tx: Transaction) -> None:
    """The settings may change while a gateway runs, so other processes cannot tell from them."""
    tx.facts.remove(id=_PLATFORMS)
    tx.facts.add(Fact(id=_PLATFORMS, value=" ".join(sorted(ctx.settings.switched_on))))


def noted_platforms(ctx: AppContext, tx: Transaction) -> set[str]:
    """The platforms that the leader has switched on."""
    noted = tx.facts.get(_PLATFORMS)
    return set(noted.value.split()) if noted else set()


def health_problems(ctx: AppContext) -> list[str]:
    down = [
        f"{ctx.settings.platforms[name].title} is down. {why}"
        for name, why in ctx.live.outages.items()
    ]
    return [
        *filter(None, [ctx.db.outage]),
        *([ctx.live.standing_by] if ctx.live.standing_by else down),
    ]


def report_outage(ctx: AppContext, tx: Transaction, platform: str, since: datetime) -> None:
    """Tell the admins where they can still hear it."""
    title = ctx.settings.platforms[platform].title
    card = say(
        f"{title} has been down since {moment(since, ctx.settings.zone)}. "
        f"{ctx.live.outages.get(platform, '')}\nPosts for it are kept, and go out once it is back."
    )
    for admin in admins(ctx, tx):
        for route in other_route(ctx, tx, admin, Address(platform, "")):
            post(ctx, tx, route, card)
