"""Memory: the items, their versions as diffs, where each was used, and hygiene."""

from core.base.errors import Refusal
from core.contracts.context import AppContext
from core.knowledge.memory.hygiene import findings_for, keep_memory
from core.knowledge.memory.items import (
    TEAM,
    Item,
    find_item,
    forget_memory,
    kind_of,
    list_items,
    scope_words,
    uses_of,
    versions_of,
)
from core.learning.memories import propose_memory
from core.people.identity import name_of
from core.records.visibility import may_see
from gateway.web.listing import MissionLine, line_of, paged, window_of
from gateway.web.visit import Answer, Page, Redirect, Visit, not_found, reading, writing
from storage.transaction import Transaction

_PROPOSED = "It is remembered once this is approved."


@reading
def index(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    words, scope, window = visit.asked("q").casefold(), visit.asked("scope"), window_of(visit)
    status = visit.asked("status")
    items = [
        item
        for item in list_items(tx, visit.actor, past=bool(status))
        if words in f"{item.row.id} {item.text}".casefold()
        and scope in ("", kind_of(item.row.scope))
        and status in ("", item.row.status)
    ]
    items.sort(key=lambda item: item.row.changed_at, reverse=True)
    shown = items[window.offset :][: window.limit]
    values = {
        "page": paged(visit, shown, lambda item: (item, scope_words(tx, item.row.scope))),
        "findings": findings_for(ctx, tx, visit.actor),
    }
    return Page("memories.html", values)


@writing
def propose(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    scope = TEAM if visit.typed("team") else ""
    approval = propose_memory(ctx, tx, visit.actor, visit.typed("text"), scope)
    return Redirect(f"/approvals/{approval.id}", _PROPOSED)


def _found(tx: Transaction, visit: Visit) -> Item:
    try:
        return find_item(tx, visit.actor, visit.part("memory"))
    except Refusal as refusal:
        raise not_found("such memory") from refusal


@reading
def show(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    def if_visible(mission_id: str) -> MissionLine | None:
        mission = tx.missions.get(mission_id)
        return line_of(tx, mission) if mission and may_see(tx, visit.person, mission) else None

    item = _found(tx, visit)
    values = {
        "item": item,
        "scope": scope_words(tx, item.row.scope),
        "versions": [
            (version, name_of(tx, version.row.author), if_visible(version.row.mission_id))
            for version in reversed(versions_of(tx, item))
        ],
        "uses": [(use, line) for use in uses_of(tx, item) if (line := if_visible(use.mission_id))],
    }
    return Page("memory.html", values)


@writing
def act(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    memory_id = _found(tx, visit).row.id
    match visit.typed("action"):
        case "forget":
            forget_memory(ctx, tx, visit.actor, memory_id)
            return Redirect("/memory", "Forgotten. It reaches no prompt from now on.")
        case "change":
            text = visit.typed("text")
            approval = propose_memory(ctx, tx, visit.actor, text, replaces=[memory_id])
            return Redirect(f"/approvals/{approval.id}", _PROPOSED)
        case "keep":
            keep_memory(ctx, tx, visit.actor, memory_id)
            return Redirect("/memory", "Kept.")
    raise not_found("such action")
