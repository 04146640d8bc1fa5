"""`goal: TEXT`, `goals`, `goal done` and `goal stop`."""

from core.base.errors import Refusal
from core.base.i18n import tr
from core.base.ids import SHORT_ID
from core.base.wording import day
from core.commands.invocation import Invocation, lines, quoted
from core.contracts.addresses import Address
from core.contracts.cards import Card, Line, code, say, with_commands
from core.people.permissions import reads_along
from core.records.goals import goal_in
from core.schedules.goals.lifecycle import close_goal, propose_goal
from core.schedules.goals.state import text_of, waiting_of
from storage.statuses import GoalStatus
from storage.tables.jobs import Goal

TEXT = r"\s*:\s*(?P<text>\S.*)"
ID = rf"(?:\s+(?P<target>{SHORT_ID}))?"


def goal(call: Invocation) -> None:
    propose_goal(call.ctx, call.tx, call.actor, call.item, call.command.text.strip())


def _open_here(call: Invocation) -> list[Goal]:
    """This chat's, and in a direct chat all of their own. The longest wait comes first."""
    return [
        one
        for one in call.tx.goals.all("waiting_since", status=GoalStatus.OPEN)
        if (call.actor.direct and one.owner == call.actor.person.id)
        or reads_along(call.ctx, call.tx, call.thread, Address.parse(one.address))
    ]


def _row(call: Invocation, one: Goal) -> Line:
    waiting = waiting_of(call.ctx, call.tx, one)
    zone = call.actor.person.timezone or call.ctx.settings.zone
    words = tr(
        "“{goal}” waits for {who}, since {day}. It ends on {end}.",
        goal=quoted(text_of(call.tx, one), 100),
        who=waiting.who,
        day=day(waiting.since.astimezone(zone).date()),
        end=day(one.ends_at.astimezone(zone).date()),
    )
    return words, "  ", code(one.id)


def goals(call: Invocation) -> Card:
    page, more = call.page_of(_open_here(call))
    if not page:
        return say(*with_commands(tr("No goal is open here. `goal: TEXT` sets one.")))
    rows = lines(_row(call, one) for one in page)
    return Card(title=tr("Open goals"), blocks=(rows,), footer=more)


def close(call: Invocation, *, met: bool) -> Card | None:
    in_thread = goal_in(call.tx, call.thread)
    meant = [in_thread] if in_thread else _open_here(call) if call.top_level else []
    if not call.command.target and len(meant) != 1:
        raise Refusal(tr("Write that in the goal's thread, or add its id. `goals` lists them."))
    goal_id = call.command.target or meant[0].id
    close_goal(call.ctx, call.tx, call.actor, goal_id, met=met)
    ended = call.tx.goals.need(goal_id.lower())
    if ended.room == call.item.room and (call.actor.direct or ended.root == call.item.root):
        return None
    return say(tr("The goal {id} has ended.", id=goal_id.lower()))
