"""Which messages are meant for a goal, though they do not name the bot or reply to it."""

from core.contracts.addresses import Thread
from core.contracts.context import AppContext
from core.contracts.events import Message
from core.people.identity import person_at
from core.people.permissions import may_ask
from core.records.goals import goal_just_heard_from, is_asleep, thread_of_goal
from core.schedules.goals.lifecycle import proposal_meant
from storage.statuses import GoalStatus
from storage.transaction import Transaction


def is_for_goal(ctx: AppContext, tx: Transaction, message: Message, thread: Thread) -> bool:
    if not tx.goals.count(room=thread.address.room, root=thread.root):
        return False
    person = person_at(ctx, tx, message.address.platform, message.author.id)
    if proposal_meant(tx, thread, person.id, message.text):
        return True
    return is_asleep(tx, thread) and may_ask(ctx, tx, person, thread)


def goal_answered(tx: Transaction, message: Message) -> Thread | None:
    """In a direct chat people write below a question, without replying to it."""
    if (goal := goal_just_heard_from(tx, message.address.room)) is None:
        return None
    thread = thread_of_goal(goal)
    is_meant = goal.status == GoalStatus.OPEN or proposal_meant(
        tx, thread, goal.owner, message.text
    )
    return thread if is_meant else None
