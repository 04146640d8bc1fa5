"""What `missions show` says about one mission."""

from typing import Any

from core.approvals.content import load_content
from core.desk import Desk
from core.files import StoredFile
from core.missions.files import stored_file
from core.missions.threads import threads_of
from core.models.contract import Json
from core.outbox.queue import card_of
from core.people.identity import name_of
from core.receipts.issuing import latest_receipt, receipt_url
from core.wording import dollars
from gateway.cli.shell import print_facts, tell
from storage.tables.missions import Mission
from storage.transaction import Transaction


def report_on(desk: Desk, tx: Transaction, mission: Mission) -> Json:
    receipt = latest_receipt(tx, mission.id)
    ended = tx.events.first(log=mission.id, kind="mission.ended")
    result = tx.deliverables.first("-id", mission_id=mission.id)
    return {
        "requester": name_of(tx, mission.requester),
        "destinations": [str(thread.address) for thread in threads_of(tx, mission.id)],
        "reason": tx.load_json(ended.blob)["reason"] if ended and _kept(tx, ended.blob) else None,
        "steps": list(dict.fromkeys(step.name for step in tx.steps.all(mission_id=mission.id))),
        "tools": [
            {"tool": call.tool, "step": call.step, "status": call.status}
            for call in tx.tool_calls.all(mission_id=mission.id)
        ],
        "approvals": [
            {"id": one.id, "status": one.status, "kind": one.kind, "revision": one.revision}
            for one in tx.approvals.all("created_at", mission_id=mission.id)
        ],
        "result": _text(tx, result.content) if result else None,
        "receipt": receipt and {"hash": receipt.hash, "url": receipt_url(desk, mission)},
    }


def _kept(tx: Transaction, blob: str | None) -> bool:
    return blob is not None and tx.blobs.count(id=blob) > 0


def _text(tx: Transaction, blob: str) -> str:
    return load_content(tx, blob).text if _kept(tx, blob) else "(erased)"


def files_of(tx: Transaction, mission: Mission) -> list[StoredFile]:
    """What its tools made and what it handed over."""
    made = [stored_file(row) for row in tx.files.all(log=mission.id, attached=False)]
    posts = (item for item in tx.outbox.all(mission_id=mission.id) if _kept(tx, item.card))
    posted = [file for item in posts for file in card_of(tx, item).files]
    return [file for file in {f.name: f for f in (*made, *posted)}.values() if _kept(tx, file.blob)]


def print_report(report: dict[str, Any]) -> None:
    receipt = report["receipt"]
    print_facts(
        {
            "Mission": report["id"],
            "Status": report["status"],
            "Reason": report["reason"],
            "Objective": report["objective"],
            "Crew": report["crew"],
            "Asked by": report["requester"],
            "Asked in": ", ".join(report["destinations"]),
            "Follows": report["parent"],
            "Schedule": report["schedule"],
            "Started": report["created_at"],
            "Ended": report["ended_at"],
            "Cost": dollars(report["cost_usd"]),
            "Steps done": ", ".join(report["steps"]),
            "Tool calls": ", ".join(f"{c['tool']} {c['status']}" for c in report["tools"]),
            "Approvals": ", ".join(
                f"{one['id']} {one['status']} (revision {one['revision']})"
                for one in report["approvals"]
            ),
            "Files": ", ".join(report["files"]),
            "Receipt": receipt and f"{receipt['hash'][:12]} {receipt['url']}",
        }
    )
    if report["result"]:
        tell(f"\n{report['result']}")
    for approval in report["approvals"]:
        if approval["status"] == "PENDING":
            tell(f"\n`countersign approvals show {approval['id']}` has what waits for a decision.")
