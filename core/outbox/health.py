"""What is wrong with the gateway right now."""

from datetime import datetime, timedelta

from core.base.i18n import recalled, tr
from core.base.wording import moment
from core.contracts.addresses import Address
from core.contracts.cards import Card, say, with_commands
from core.contracts.context import AppContext
from core.outbox.admins import is_report, report_to_admins
from core.outbox.queue import direct_threads, other_route, post
from core.people.permissions import admins
from storage.statuses import OutboxStatus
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


def why_unreachable(ctx: AppContext, tx: Transaction, address: Address) -> str | None:
    """A terminal or a worker may lack the tokens that the gateway has."""
    platform = ctx.settings.platforms.get(address.platform)
    if platform and (platform.is_local or address.platform in ctx.settings.switched_on):
        return None
    if address.platform in noted_platforms(ctx, tx):
        return None
    title = platform.title if platform else address.platform
    return tr("{platform} is switched off. An admin can set it up.", platform=title)


def undelivered(ctx: AppContext, tx: Transaction, mission_id: str) -> dict[str, str]:
    """The addresses that a post of the mission has not reached and will not by itself, and why."""
    stuck = {}
    unsent = (OutboxStatus.PENDING, OutboxStatus.FAILED)
    for item in tx.outbox.all(
        mission_id=mission_id, status=unsent, sent_version=0, droppable=False
    ):
        if is_report(item):
            continue
        refused = item.error if item.status == OutboxStatus.FAILED else None
        if reason := refused or why_unreachable(ctx, tx, Address.parse(item.address)):
            stuck[item.address] = reason
    return stuck


def health_problems(ctx: AppContext, *, with_reasons: bool = True) -> list[str]:
    """A reason may name hosts and settings."""
    down = [
        f"{ctx.settings.platforms[name].title} is down. {why * with_reasons}".strip()
        for name, why in ctx.live.outages.items()
    ]
    down += [
        f"The mailbox {address} is not being watched. {why}" if with_reasons else "Mail is down."
        for address, why in ctx.live.mail_outages.items()
    ]
    outage = ctx.db.outage and (ctx.db.outage if with_reasons else "The database is not available.")
    return [*filter(None, [outage]), *([ctx.live.standing_by] if ctx.live.standing_by else down)]


def tell_admins(ctx: AppContext, tx: Transaction, card: Card) -> None:
    for admin in admins(ctx, tx):
        for thread in direct_threads(ctx, tx, admin):
            post(ctx, tx, thread, card)


def report_outage(ctx: AppContext, tx: Transaction, platform: str, since: datetime) -> None:
    """Tell the admins where they can still hear it."""
    title = ctx.settings.platforms[platform].title
    down = tr("{platform} has been down since {time}.")
    card = say(
        down.format(platform=title, time=moment(since, ctx.settings.zone)) + " ",
        recalled(ctx.live.outages.get(platform, "")) + "\n",
        tr("Posts for it are kept, and go out once it is back."),
    )
    for admin in admins(ctx, tx):
        for route in other_route(ctx, tx, admin, Address(platform, "")):
            post(ctx, tx, route, card)


def report_mail_outage(ctx: AppContext, tx: Transaction, address: str) -> None:
    news = tr("I cannot read the mailbox {mailbox}. Its mail waits there.", mailbox=address)
    card = say(news + " ", *with_commands(ctx.live.mail_outages.get(address, "")))
    report_to_admins(ctx, tx, f"mailbox {address}", card)
