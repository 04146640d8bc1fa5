"""Listings of what a token's person may see. `before` is the last id of the page before."""

from core.missions.threads import may_see
from core.missions.viewing import viewer_of
from core.people.identity import ADMIN, Actor
from core.programs.finding import reachable_item
from core.programs.refusals import Missing
from core.receipts.issuing import latest_receipt
from core.schedules.finding import CONFIRMED, may_manage
from storage.queries import keyset
from storage.queries.keyset import Wanted
from storage.tables.chat import InboxItem
from storage.tables.missions import Mission
from storage.tables.record import Receipt
from storage.tables.schedules import Schedule
from storage.transaction import Transaction

_NO_SUCH_ROW = "`before` names nothing in this listing. Give the last id of the page before."


def page_of_missions(
    tx: Transaction, actor: Actor, before: str | None, limit: int, **where: object
) -> list[Mission]:
    wanted = Wanted(_last_mission(tx, actor, before), limit, where)
    return keyset.missions(tx, wanted, viewer_of(actor.person))


def page_of_receipts(
    tx: Transaction, actor: Actor, before: str | None, limit: int
) -> list[Receipt]:
    wanted = Wanted(_last_mission(tx, actor, before), limit, {})
    missions = keyset.missions(tx, wanted, viewer_of(actor.person), with_receipt=True)
    return [receipt for mission in missions if (receipt := latest_receipt(tx, mission.id))]


def page_of_items(
    tx: Transaction, actor: Actor, before: str | None, limit: int, **where: object
) -> list[InboxItem]:
    last = reachable_item(tx, actor, before) if before else None
    return keyset.inbox(tx, Wanted(last, limit, where), viewer_of(actor.person))


def page_of_schedules(
    tx: Transaction, actor: Actor, before: str | None, limit: int
) -> list[Schedule]:
    # It may have been deleted since, as by a program that deletes page after page.
    last = tx.schedules.get(before) if before else None
    if before and not (last and may_manage(actor, last)):
        raise Missing(_NO_SUCH_ROW)
    owner = None if ADMIN in actor.person.roles else actor.person.id
    return keyset.schedules(tx, Wanted(last, limit, {"status": CONFIRMED, "owner": owner}))


def _last_mission(tx: Transaction, actor: Actor, before: str | None) -> Mission | None:
    last = tx.missions.get(before) if before else None
    if before and not (last and may_see(tx, actor.person, last)):
        raise Missing(_NO_SUCH_ROW)
    return last
