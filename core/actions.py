"""What each button does. A button's id is an action's name and a random id, and nothing more."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from core.approvals import buttons
from core.audit import record
from core.chat.cards import say
from core.chat.events import Form, Tap, Toast
from core.desk import Desk
from core.errors import Refusal
from core.external.dispatching import choose
from core.inbox.questions import FORM, ask
from core.missions.deadlines import chase_deadline, finish_deadline
from core.missions.ending import stop_mission
from core.missions.linking import reopen_mission, retry_mission
from core.missions.starting import confirm_mission
from core.models.budgets import grant_more
from core.outbox.queue import post, remove_buttons, thread_of
from core.people.identity import APPROVER, Actor, meet, person_at
from core.people.pairing import decide_pairing
from core.schedules import buttons as schedules
from storage.statuses import InboxStatus, JobKind
from storage.tables.chat import Question
from storage.transaction import Transaction

Press = Callable[[Desk, Transaction, Actor, str], object]
"""A string that it returns is shown privately."""


@dataclass(frozen=True)
class FormAction:
    open: Callable[[Desk, Transaction, Actor, str], Form]
    """Only reads, so that a form never waits for the writer."""
    submit: Callable[[Desk, Transaction, Actor, str, Mapping[str, str]], object]
    too_long: Press | None = None
    """For a value that the platform's form would cut."""


def _triage_again(desk: Desk, tx: Transaction, actor: Actor, item_id: str) -> None:
    item = tx.inbox.need(item_id)
    if actor.person.id != item.person and APPROVER not in actor.person.roles:
        raise Refusal("Only the requester or an approver can retry this.")
    if not tx.inbox.change({"status": InboxStatus.NEW}, id=item.id, status=InboxStatus.FAILED):
        raise Refusal("This was retried already.")
    record(tx, item.id, "request.retried", {"person": actor.person.id})
    remove_buttons(desk, tx, f"triage:{item.id}")
    tx.enqueue(JobKind.TRIAGE_INBOX, item.id, person=item.person)


PRESSES: dict[str, Press] = {
    "approve": buttons.approve,
    "anyway": buttons.approve_anyway,
    "reject": buttons.reject,
    "start": confirm_mission,
    "stop": stop_mission,
    "retry": retry_mission,
    "reopen": reopen_mission,
    "reread": _triage_again,
    "grant": grant_more,
    "resend": partial(choose, again=True),
    "leave": partial(choose, again=False),
    "admit": partial(decide_pairing, accept=True),
    "decline": partial(decide_pairing, accept=False),
    "chase": chase_deadline,
    "done": finish_deadline,
    **schedules.PRESSES,
}
FORMS = {
    "changes": FormAction(buttons.changes_form, buttons.request_changes),
    "edit": FormAction(buttons.edit_form, buttons.edit, buttons.edit_in_browser),
    "reason": FormAction(buttons.reason_form, buttons.give_reason),
    "zone": FormAction(schedules.zone_form, schedules.give_zone),
}


def _tapper(desk: Desk, tx: Transaction, tap: Tap, door: str) -> Actor:
    platform, room = tap.address.platform, tap.address.room
    posted = tx.buttons.first(button=tap.button, room=room)
    if posted is None:
        raise Refusal("I have no record of that button in this chat, so nothing has changed.")
    item = tx.outbox.need(posted.outbox_id)
    thread = thread_of(item)
    if not thread.root and (last := tx.posts.first("-part", outbox_id=item.id)):
        thread = replace(thread, root=last.root)
    account = tx.accounts.get(f"{platform}:{tap.author.id}")
    own_chat = account is not None and account.direct_chat == tap.address.chat
    return Actor(
        person=person_at(desk, tx, platform, tap.author.id),
        door=door or platform,
        user=tap.author.id,
        thread=thread,
        direct=own_chat or desk.platforms[platform].reads_outbox,
    )


def _longest(form: Form) -> int:
    return max(len(field.value.encode("utf-16-le")) // 2 for field in form.inputs)


def form_for(desk: Desk, tx: Transaction, tap: Tap, door: str = "") -> Form | None:
    """The form that this tap opens, if it opens one that the platform can show. Only reads."""
    name, _, subject = tap.button.partition(":")
    limit = desk.platforms[tap.address.platform].form_limit
    if name not in FORMS or tap.values is not None or not limit:
        return None
    form = FORMS[name].open(desk, tx, _tapper(desk, tx, tap, door), subject)
    return form if _longest(form) <= limit else None


def press(desk: Desk, tx: Transaction, tap: Tap, door: str = "") -> Toast | None:
    """Any tap that `form_for` had no form for. Raises `Refusal`."""
    meet(desk, tx, tap.address.platform, tap.author)
    actor, (name, _, subject) = _tapper(desk, tx, tap, door), tap.button.partition(":")
    if name in PRESSES:
        answer = PRESSES[name](desk, tx, actor, subject)
    elif tap.values is not None:
        answer = FORMS[name].submit(desk, tx, actor, subject, tap.values)
    else:
        answer = _without_a_form(desk, tx, actor, tap, FORMS[name], subject)
    return Toast(answer) if isinstance(answer, str) else None


def _without_a_form(
    desk: Desk, tx: Transaction, actor: Actor, tap: Tap, action: FormAction, subject: str
) -> object:
    form = action.open(desk, tx, actor, subject)
    limit = desk.platforms[tap.address.platform].form_limit or buttons.LONGEST_REPLY
    if action.too_long and _longest(form) > limit:
        return action.too_long(desk, tx, actor, subject)
    *heads, last = form.inputs
    text = (
        f"Reply to this message with {'the whole new text' if last.value else last.label.lower()}."
    )
    if heads:
        text += f" To change the {heads[-1].label.lower()} too, begin with “{heads[-1].label}: …”."
    ask(desk, tx, actor, FORM, form.id, text)
    return None


def answer_question(
    desk: Desk, tx: Transaction, actor: Actor, question: Question, text: str
) -> None:
    name, _, subject = question.subject.partition(":")
    try:
        with tx.savepoint():
            last = FORMS[name].open(desk, tx, actor, subject).inputs[-1]
    except Refusal as refusal:
        # The matter is closed, so the question must not wait for a better answer.
        answer: object = str(refusal)
    else:
        answer = FORMS[name].submit(desk, tx, actor, subject, {last.name: text})
    if isinstance(answer, str) and actor.thread:
        post(desk, tx, actor.thread, say(answer))
