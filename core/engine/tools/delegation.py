"""Child missions: a context of their own, no more tools than the parent, a share of its budget."""

from collections.abc import Sequence
from decimal import Decimal
from typing import cast

from core.base.audit import Risk, notice, record
from core.base.codec import Json
from core.base.wording import listing
from core.contracts.context import AppContext
from core.contracts.crew import Crew
from core.contracts.tools import MOST_CHILDREN, ToolFailed
from core.engine.run import Paused, Run
from core.engine.tools.context import Context
from core.engine.tools.gate import tools_of
from core.missions.start import create_mission, start_mission
from core.people.identity import person_by_id
from core.receipts.issuing import latest_receipt
from core.records.content import Brief, brief_of, latest_text
from core.records.threads import threads_of
from storage.statuses import LIVE
from storage.tables.missions import CHILD, Mission
from storage.transaction import Transaction

_PROMPT = (
    "A colleague has handed you one part of a larger request. Do that part only, and report what "
    "you found, with its sources, in a form that they can use without seeing your work."
)


async def run_children(context: Context, tasks: Sequence[Json]) -> list[Json]:
    """Run each task (`objective`, and optionally `tools`) as a child mission.

    The mission pauses until all have ended. Each result has `mission`, `status` and `text`.
    """
    run = context.run
    tools = [tool.name for tool in await tools_of(run.ctx, context.call.step)]
    results = await run.write(_delegate, run, context.key(tasks), tasks, tools)
    if results is None:
        raise Paused
    return results


def _delegate(
    ctx: AppContext,
    tx: Transaction,
    run: Run,
    key: str,
    tasks: Sequence[Json],
    tools: Sequence[str],
) -> list[Json] | None:
    """The children's results, or None while any of them is at work."""
    if run.mission.relation == CHILD:
        raise ToolFailed("A delegated task cannot be delegated again. Do it yourself.")
    children = tx.missions.all("created_at id", parent=run.mission.id, relation=CHILD)
    own = [child for child in children if brief_of(tx, child).delegated_by == key]
    if own:
        return None if any(child.status in LIVE for child in own) else _collect(ctx, tx, run, own)
    if len(tasks) + sum(child.status in LIVE for child in children) > MOST_CHILDREN:
        raise ToolFailed(f"At most {MOST_CHILDREN} delegated tasks run at once. Ask for fewer.")
    allowed = [name for name in tools if name != "delegate"]
    if beyond := [name for task in tasks for name in task.get("tools", ()) if name not in allowed]:
        raise ToolFailed(f"A delegated task can have only your own tools, not {listing(beyond)}.")
    for task in tasks:
        _start_child(ctx, tx, run, key, task["objective"], task.get("tools", allowed))
    return None


def _start_child(
    ctx: AppContext, tx: Transaction, run: Run, key: str, objective: str, tools: Sequence[str]
) -> None:
    parent = tx.missions.need(run.mission.id)
    crew = {
        "name": parent.crew,
        "description": "A delegated task.",
        "model": run.definition and run.definition.model,
        "approvals": run.definition.approvals if run.definition else {},
        "steps": [{"name": "delegated", "prompt": _PROMPT, "tools": list(tools)}],
        "deliverable": {"kind": "REPORT", "body": "{{ delegated.text }}"},
    }
    # The objective is a model's, so the URLs that need no approval stay those that people wrote.
    brief = Brief(
        objective=objective, request=run.brief.request, origin=run.brief.origin, delegated_by=key
    )
    child = create_mission(
        ctx,
        tx,
        Crew.model_validate(crew),
        brief,
        person_by_id(ctx, tx, parent.requester),
        threads_of(tx, parent.id),
        private=parent.private,
        priority=parent.priority,
        parent=parent,
        relation=CHILD,
    )
    # The thread sees a child's approval cards, and hears the rest from the parent.
    tx.destinations.change({"cards_only": True}, mission_id=child.id)
    for old in tx.notices.all(log=parent.id, on_card=True, risk="high"):
        notice(tx, child.id, "high", old.text, on_card=True)
    _share_budget(ctx, tx, parent, child)
    record(tx, parent.id, "mission.delegated", {"mission": child.id, "objective": objective})
    start_mission(ctx, tx, child)


def _share_budget(ctx: AppContext, tx: Transaction, parent: Mission, child: Mission) -> None:
    """A budget counts from its `granted` mark, so a lower mark leaves only a share."""
    caps, shares = ctx.settings.budgets, MOST_CHILDREN + 1
    cost = max(caps.mission - parent.cost + parent.granted_cost, Decimal(0)) / shares
    tokens = max(caps.mission_tokens - parent.unpriced_tokens + parent.granted_tokens, 0) // shares
    tx.missions.update(
        child.id, granted_cost=cost - caps.mission, granted_tokens=tokens - caps.mission_tokens
    )


def _collect(ctx: AppContext, tx: Transaction, run: Run, children: list[Mission]) -> list[Json]:
    parent, results = tx.missions.need(run.mission.id), []
    # The call runs again if the process dies before its result is recorded.
    noted = tx.events.all(log=parent.id, kind="mission.child_ended")
    known = {tx.load_json(event.blob)["mission"] for event in noted}
    new = [child for child in children if child.id not in known]
    tx.missions.update(
        parent.id,
        granted_cost=parent.granted_cost - sum(child.cost for child in new),
        granted_tokens=parent.granted_tokens - sum(child.unpriced_tokens for child in new),
    )
    for child in children:
        receipt = latest_receipt(tx, child.id)
        ending = tx.load_json(tx.events.all(log=child.id, kind="mission.ended")[0].blob)
        summary = {"mission": child.id, "status": child.status, "receipt": receipt and receipt.hash}
        if child in new:
            record(tx, parent.id, "mission.child_ended", summary)
        for old in tx.notices.all(log=child.id, on_card=True):
            notice(tx, parent.id, cast(Risk, old.risk), old.text, on_card=True)
        text = latest_text(tx, child) or ending["reason"]
        results.append(summary | {"objective": brief_of(tx, child).objective, "text": text})
    return results
