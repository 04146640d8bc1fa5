"""Memory: the items, their versions as diffs, where each was used, and hygiene."""

from core.base.errors import Refusal
from core.contracts.content import Content
from core.contracts.context import AppContext
from core.knowledge.memory.items import (
    TEAM,
    Item,
    find_item,
    kind_of,
    list_items,
    scope_words,
    uses_of,
    versions_of,
)
from core.knowledge.memory.store import findings_for, keep_memory
from core.learning.memories import propose_memory
from core.missions.memory_changes import forget_memory
from core.people.identity import name_of
from core.people.permissions import may_see
from core.records.content import current_content
from gateway.web.handlers import Answer, Page, PageRequest, Redirect, not_found
from gateway.web.listing import EXPORT_WINDOW, MissionLine, mission_line, paged_in_memory
from storage.queries.pages import approvals_page
from storage.statuses import ApprovalKind, ApprovalStatus
from storage.tables.approvals import Approval
from storage.transaction import Transaction

_PROPOSED = "It is remembered once this is approved."


def index(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    words = request.query("q").casefold()
    scope, status = request.query("scope"), request.query("status")
    items = [
        item
        for item in list_items(tx, request.actor, past=bool(status))
        if words in f"{item.row.id} {item.text}".casefold()
        and scope in ("", kind_of(item.row.scope))
        and status in ("", item.row.status)
    ]
    items.sort(key=lambda item: item.row.changed_at, reverse=True)
    page = paged_in_memory(request, items, lambda item: (item, scope_words(tx, item.row.scope)))
    values = {
        "findings": findings_for(ctx, tx, request.actor),
        "proposals": _proposals(tx, request),
    }
    return Page("memories.html", values | {"page": page})


def _proposals(tx: Transaction, request: PageRequest) -> list[tuple[Approval, Content, list[str]]]:
    """Those that wait, each with the memories that it would replace."""
    waiting = {"status": ApprovalStatus.PENDING, "kind": ApprovalKind.MEMORY}
    approvals = approvals_page(tx, request.viewer, EXPORT_WINDOW, None, **waiting)
    proposed = ((approval, current_content(tx, approval)) for approval in approvals)
    return [(one, text, [*(text.data or {}).get("replaces", ())]) for one, text in proposed]


def propose(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    scope = TEAM if request.posted("team") else ""
    approval = propose_memory(ctx, tx, request.actor, request.posted("text"), scope)
    return Redirect(f"/approvals/{approval.id}", _PROPOSED)


def _find(tx: Transaction, request: PageRequest) -> Item:
    try:
        return find_item(tx, request.actor, request.path("memory"))
    except Refusal as refusal:
        raise not_found("memory") from refusal


def show(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    def if_visible(mission_id: str) -> MissionLine | None:
        mission = tx.missions.get(mission_id)
        return (
            mission_line(tx, mission) if mission and may_see(tx, request.person, mission) else None
        )

    item = _find(tx, request)
    values = {
        "item": item,
        "proposals": [one for one in _proposals(tx, request) if item.row.id in one[2]],
        "scope": scope_words(tx, item.row.scope),
        "versions": [
            (version, name_of(tx, version.row.author), if_visible(version.row.mission_id))
            for version in reversed(versions_of(tx, item))
        ],
        "uses": [(use, line) for use in uses_of(tx, item) if (line := if_visible(use.mission_id))],
    }
    return Page("memory.html", values)


def act(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    memory_id = _find(tx, request).row.id
    match request.posted("action"):
        case "forget":
            forget_memory(ctx, tx, request.actor, memory_id)
            return Redirect("/memory", "Forgotten. It reaches no prompt from now on.")
        case "change":
            text = request.posted("text")
            approval = propose_memory(ctx, tx, request.actor, text, replaces=[memory_id])
            return Redirect(f"/approvals/{approval.id}", _PROPOSED)
        case "keep":
            keep_memory(ctx, tx, request.actor, memory_id)
            return Redirect("/memory", "Kept.")
    raise not_found("action")
