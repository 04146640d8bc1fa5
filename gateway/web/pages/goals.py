"""The board of open goals: whom each waits for, and since when."""

from core.contracts.context import AppContext
from core.people.identity import name_of
from core.people.permissions import may_manage_goal, may_see
from core.records.goals import thread_of_goal
from core.records.threads import missions_in
from core.schedules.goals.lifecycle import close_goal
from core.schedules.goals.state import spent_on, text_of, waiting_of
from gateway.web.handlers import Answer, Page, PageRequest, Redirect, not_found
from gateway.web.listing import paged_in_memory
from storage.statuses import GoalStatus
from storage.tables.jobs import Goal
from storage.transaction import Transaction

_ENDINGS = {"met": "The goal is marked as met.", "stop": "The goal is stopped."}


def index(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    def line(goal: Goal) -> dict[str, object]:
        steps = missions_in(tx, thread_of_goal(goal))
        return {
            "goal": goal,
            "text": text_of(tx, goal),
            "owner": name_of(tx, goal.owner),
            "waiting": waiting_of(ctx, tx, goal),
            "spent": spent_on(tx, goal),
            "steps": [one for one in steps if may_see(tx, request.person, one)],
        }

    rows = tx.goals.all("waiting_since", status=GoalStatus.OPEN)
    theirs = [goal for goal in rows if may_manage_goal(request.person, goal)]
    values = {"page": paged_in_memory(request, theirs, line), "budget": ctx.settings.goals.budget}
    return Page("goals.html", values)


def act(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    if (action := request.posted("action")) not in _ENDINGS:
        raise not_found("action")
    close_goal(ctx, tx, request.actor, request.posted("goal"), met=action == "met")
    return Redirect("/goals", _ENDINGS[action])
