"""What is wrong with the gateway right now."""

from datetime import datetime, timedelta

from core.chat.addresses import Address
from core.chat.cards import say
from core.desk import Desk
from core.outbox.queue import other_route, post
from core.people.identity import ADMIN, everyone
from core.wording import moment
from storage.tables.record import Fact
from storage.transaction import Transaction

LONG_OUTAGE = timedelta(minutes=15)
_PLATFORMS = "gateway_platforms"


def note_platforms(desk: Desk, tx: Transaction) -> None:
    """The settings may change while a gateway runs, so other processes cannot tell from them."""
    tx.facts.remove(id=_PLATFORMS)
    tx.facts.add(Fact(id=_PLATFORMS, value=" ".join(sorted(desk.switched_on))))


def noted_platforms(desk: Desk, tx: Transaction) -> set[str]:
    """Those of the gateway that led last."""
    noted = tx.facts.get(_PLATFORMS)
    return set(noted.value.split()) if noted else set()


def health_problems(desk: Desk) -> list[str]:
    down = [f"{desk.platforms[name].title} is down. {why}" for name, why in desk.outages.items()]
    return [*filter(None, [desk.db.trouble]), *([desk.standing_by] if desk.standing_by else down)]


def report_outage(desk: Desk, tx: Transaction, platform: str, since: datetime) -> None:
    """Tell the admins where they can still hear it."""
    card = say(
        f"{desk.platforms[platform].title} has been down since {moment(since, desk.zone)}. "
        f"{desk.outages.get(platform, '')}\nPosts for it are kept, and go out once it is back."
    )
    for admin in (person for person in everyone(desk, tx) if ADMIN in person.roles):
        for route in other_route(desk, tx, admin, Address(platform, "")):
            post(desk, tx, route, card)
