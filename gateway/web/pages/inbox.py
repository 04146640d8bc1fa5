"""Every request that came in, and a place to drop one and look at triage's proposal."""

from contextlib import suppress
from dataclasses import dataclass

from core.base.ids import random_id
from core.contracts.addresses import Address
from core.contracts.cards import plain_text
from core.contracts.context import AppContext
from core.inbox.proposals import ask_for_proposal, change_proposal
from core.knowledge.search import search_for
from core.missions.ending import stop_mission
from core.missions.start import PRIORITIES, confirm_mission
from core.outbox.queue import card_of
from core.people.identity import name_of
from core.records.brief import brief_of
from core.records.messages import body_of
from core.records.visibility import may_see, viewer_of
from gateway.web.listing import PAGE, line_of, paged, visible_mission, window_of
from gateway.web.pages.chat import message_from, uploaded_files
from gateway.web.transcript import ERASED
from gateway.web.visit import DOOR, Answer, Page, Redirect, Visit, reading, writing
from storage.queries.pages import Window, inbox_page, missions_page, work_stamp
from storage.statuses import InboxStatus, MissionStatus
from storage.tables.chat import InboxItem
from storage.tables.missions import Mission
from storage.transaction import Erased, Transaction


@dataclass(frozen=True)
class Line:
    row: InboxItem
    text: str
    author: str
    platform: str
    missions: list[Mission]
    answer: str
    """What the bot said in return, for a request of their own that led to no mission."""


def _line(tx: Transaction, visit: Visit, item: InboxItem) -> Line:
    led_to = tx.missions.all("created_at", inbox_id=item.id)
    platform, text, answer = Address.parse(item.address).platform, ERASED, ""
    with suppress(Erased):
        text = body_of(tx, item).text
        if item.confirm and item.person == visit.person.id and not led_to:
            reply = tx.outbox.first("id", room=item.room, root=item.root)
            answer = plain_text(card_of(tx, reply)) if reply else ""
    missions = [mission for mission in led_to if may_see(tx, visit.person, mission)]
    return Line(item, text, name_of(tx, item.person), platform, missions, answer)


@reading
def show(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    viewer, search = viewer_of(visit.person), search_for(visit.asked("q"))
    items = inbox_page(tx, viewer, window_of(visit), search, status=visit.asked("status"))
    drafts = missions_page(tx, viewer, Window(PAGE), status=MissionStatus.DRAFT)
    values = {
        "stamp": work_stamp(tx),
        "nonce": random_id(),
        "page": paged(visit, items, lambda item: _line(tx, visit, item)),
        "proposals": [(line_of(tx, mission), brief_of(tx, mission)) for mission in drafts],
        "crews": list(ctx.services.crews.all()),
        "priorities": PRIORITIES,
        "statuses": list(InboxStatus),
    }
    return Page("inbox.html", values)


async def drop(visit: Visit) -> Answer:
    files = await uploaded_files(visit)
    await visit.ctx.write(ask_for_proposal, message_from(visit, files), files, DOOR)
    return Redirect("/inbox")


@writing
def settle(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    mission = visible_mission(tx, visit, visit.part("mission"))
    if visit.typed("action") == "cancel":
        stop_mission(ctx, tx, visit.actor, mission.id)
        return Redirect("/inbox", "Cancelled.")
    typed = {name: visit.typed(name) for name in ("crew", "objective", "priority")}
    change_proposal(ctx, tx, visit.actor, mission.id, **typed)
    confirm_mission(ctx, tx, visit.actor, mission.id)
    return Redirect(f"/missions/{mission.id}", "Started.")
