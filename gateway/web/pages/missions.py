"""The list of missions, and everything that one of them did."""

from collections.abc import Callable
from contextlib import suppress

from core.base.urls import is_linkable
from core.contracts.content import MAIL_KINDS
from core.contracts.context import AppContext
from core.knowledge.search import search_for
from core.missions.ending import stop_mission
from core.missions.retry import reopen_mission, retry_mission
from core.outbox.health import undelivered
from core.people.identity import name_of
from core.people.permissions import level_of, may_control, may_see, readable_events
from core.receipts.issuing import latest_receipt, revoke_link
from core.records.content import TOOL_CALL_CREW, load_content
from core.records.threads import thread_link
from core.services.tool_call import tool_result
from gateway.web.downloads import download, download_stored, spreadsheet
from gateway.web.handlers import Answer, Page, PageRequest, Redirect, int_or_zero, not_found
from gateway.web.listing import (
    EXPORT_WINDOW,
    mission_line,
    paged,
    search_limits,
    visible_mission,
    window_of,
)
from gateway.web.pages.approvals import approval_line, note_of
from gateway.web.timeline import entries, last_of, readable, with_calls
from storage.queries.pages import Window, missions_page, work_stamp
from storage.statuses import LIVE, ApprovalStatus, Choice, MissionStatus
from storage.tables.missions import AGAIN, FileRow, Mission
from storage.tables.record import Event
from storage.transaction import Erased, Transaction


def _filtered(tx: Transaction, request: PageRequest, window: Window) -> list[Mission]:
    where = {name: request.query(name) for name in ("status", "crew")}
    return missions_page(
        tx, request.viewer, window, search_for(request.query("q"), window.limit), **where
    )


def index(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    page = paged(
        request, _filtered(tx, request, window_of(request)), lambda row: mission_line(tx, row)
    )
    values = {
        "unsearched": search_limits(tx, request),
        "page": page,
        "statuses": MissionStatus,
        "crews": ctx.services.crews.all(),
    }
    return Page("missions.html", values)


def export(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    def cells(row: Mission) -> tuple[object, ...]:
        line = mission_line(tx, row)
        times = (row.created_at, row.ended_at)
        return row.id, row.status, row.crew, line.requester, line.task, row.known_cost, *times

    head = "id,status,crew,requester,task,cost_usd,created_at,ended_at"
    return spreadsheet("missions.csv", head, map(cells, _filtered(tx, request, EXPORT_WINDOW)))


def show(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    mission = visible_mission(tx, request, request.path("mission"))
    logs = filter(None, [mission.inbox_id, mission.id])
    calls = [call for log in logs for call in tx.model_calls.all(log=log)]
    triage = [call for call in calls if call.log != mission.id]
    figures = [vars(call) | {"cost_usd": call.cost} for call in calls]
    timeline = entries(tx, tx.events.all("seq", log=mission.id), _readable(tx, request, mission))
    approvals = tx.approvals.all("created_at", mission_id=mission.id)
    linked = tx.missions.all("created_at", parent=mission.id)
    linked += tx.missions.all(id=mission.parent) if mission.parent else []
    link = thread_link(tx, mission.id)
    values = {
        "stamp": work_stamp(tx),
        "mission": mission_line(tx, mission),
        "timeline": with_calls(timeline, figures),
        "ending": last_of(timeline, "mission.ended"),
        "tokens": sum(call.input_tokens + call.output_tokens for call in calls),
        "triage": {
            "cost": sum(call.cost for call in triage if call.cost),
            "unpriced": sum(c.input_tokens + c.output_tokens for c in triage if c.cost is None),
        },
        "undelivered": undelivered(ctx, tx, mission.id),
        "approvals": [approval_line(tx, approval) for approval in approvals],
        "rejections": [
            (vote, name_of(tx, vote.person), reason)
            for vote in tx.votes.all(
                approval_id=tuple(a.id for a in approvals), choice=Choice.REJECT
            )
            if (reason := note_of(tx, vote))
        ],
        "mail": any(approval.kind in MAIL_KINDS for approval in approvals),
        "files": _files(tx, request, mission),
        "notices": tx.notices.all(log=mission.id),
        "linked": [
            mission_line(tx, other) for other in linked if may_see(tx, request.person, other)
        ],
        "receipt": latest_receipt(tx, mission.id),
        "thread": link if is_linkable(link) else "",
        "may_control": may_control(tx, request.person, mission),
        "next_step": _next_step(tx, mission),
        "results": [],
        "tool_result": "",
    }
    with suppress(Erased):
        if mission.crew == TOOL_CALL_CREW:
            result = tool_result(tx, mission.id)
            values["tool_result"] = "" if result is None else readable(result)
        else:
            delivered = tx.deliverables.all(mission_id=mission.id)
            values["results"] = [(row, load_content(tx, row.content)) for row in delivered]
    return Page("mission.html", values)


def _readable(tx: Transaction, request: PageRequest, mission: Mission) -> Callable[[Event], bool]:
    return readable_events(tx, mission, level_of(tx, request.person, mission))


def _files(tx: Transaction, request: PageRequest, mission: Mission) -> list[FileRow]:
    events = filter(_readable(tx, request, mission), tx.events.all(log=mission.id))
    blobs = {event.blob for event in events}
    return [file for file in tx.files.all(log=mission.id) if file.blob in blobs]


def _next_step(tx: Transaction, mission: Mission) -> str:
    if mission.status in LIVE:
        return "stop"
    if mission.erased_at or tx.missions.count(parent=mission.id, relation=AGAIN):
        return ""
    if tx.approvals.count(mission_id=mission.id, status=ApprovalStatus.EXPIRED):
        return "reopen"
    return "retry" if mission.status in (MissionStatus.FAILED, MissionStatus.CANCELLED) else ""


def act(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    mission, actor = visible_mission(tx, request, request.path("mission")), request.actor
    match request.posted("action"):
        case "stop":
            stop_mission(ctx, tx, actor, mission.id)
            notice = "Stopped."
        case "retry" | "reopen" as action:
            go_on = retry_mission if action == "retry" else reopen_mission
            mission = go_on(ctx, tx, actor, mission.id)
            notice = f"It goes on as mission {mission.id}."
        case "revoke":
            revoke_link(ctx, tx, actor, mission.id)
            notice = "The old receipt link no longer works. The receipt has a new one."
        case _:
            raise not_found("action")
    return Redirect(f"/missions/{mission.id}", notice)


def event_content(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    mission = visible_mission(tx, request, request.path("mission"))
    event = tx.events.first(log=mission.id, seq=int_or_zero(request.path("line")) - 1)
    if event is None or not _readable(tx, request, mission)(event):
        raise not_found("event")
    return download(f"{mission.id}-{event.seq + 1}-{event.kind}", "", tx.load(event.blob))


def file(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    mission = visible_mission(tx, request, request.path("mission"))
    wanted = int_or_zero(request.path("file"))
    return download_stored(tx, {row.id: row for row in _files(tx, request, mission)}.get(wanted))
