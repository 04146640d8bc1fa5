"""When the bot has asked someone for something, their next message there is the answer."""

from collections.abc import Sequence
from datetime import timedelta

from core.contracts.addresses import Thread
from core.contracts.cards import Card, Mention, Text
from core.contracts.context import AppContext
from core.contracts.events import Message
from core.outbox.queue import post
from core.people.identity import Actor, person_by_id
from storage.rows import AtLeast, Below
from storage.tables.chat import Question
from storage.transaction import Transaction

CLARIFY = "clarify"
"""The subject is the inbox item that the answer continues."""
FORM = "form"
"""The subject is a button, and the answer fills in its form's last input."""

_LIFE = {CLARIFY: timedelta(days=1), FORM: timedelta(hours=1)}
_REASON_LIFE = timedelta(minutes=15)


def ask(
    ctx: AppContext, tx: Transaction, actor: Actor, purpose: str, subject: str, card: Card | str
) -> None:
    if actor.thread is None:
        return
    if isinstance(card, str):
        named = () if actor.direct else (Mention(actor.user, actor.person.name), ": ")
        card = Card(blocks=(Text((*named, card)),), asks_reply=True)
    item = post(ctx, tx, actor.thread, card)
    _expect(tx, actor.thread, actor.user, purpose, subject, _LIFE[purpose], item.id)


def await_reason(
    ctx: AppContext, tx: Transaction, person_id: str, threads: Sequence[Thread], button: str
) -> None:
    person = person_by_id(ctx, tx, person_id)
    for thread in threads:
        platform = thread.address.platform
        user = person.id if ctx.settings.platforms[platform].is_local else person.user_on(platform)
        if user and thread.root:
            _expect(tx, thread, user, FORM, button, _REASON_LIFE, None)


def _expect(
    tx: Transaction,
    thread: Thread,
    user: str,
    purpose: str,
    subject: str,
    life: timedelta,
    outbox_id: int | None,
) -> None:
    room = thread.address.room
    tx.questions.remove(room=room, user=user, expires_at=Below(tx.now))
    tx.questions.remove(room=room, user=user, subject=subject)
    tx.questions.add(
        Question(
            room=room,
            root=thread.root,
            user=user,
            outbox_id=outbox_id,
            purpose=purpose,
            subject=subject,
            expires_at=tx.now + life,
        )
    )


def answered_by(ctx: AppContext, tx: Transaction, message: Message, root: str) -> Question | None:
    """`root` is the message's thread, or its own id if it stands at the top level."""
    room = message.address.room
    questions = tx.questions.all(
        "-id", room=room, user=message.author.id, expires_at=AtLeast(tx.now)
    )
    if not questions:
        return None
    target = tx.posts.first(room=room, message=message.reply_to or root)
    exact = (q for q in questions if target and q.outbox_id == target.outbox_id)
    in_thread = (q for q in questions if q.root == root)
    # In a direct chat, or with no threads, people answer below the question.
    has_threads = ctx.settings.platforms[message.address.platform].has_threads
    loose = (message.direct or not has_threads) and root == message.id
    latest = tx.outbox.first("-id", room=room, droppable=False) if loose else None
    below = (q for q in questions if latest and q.outbox_id == latest.id)
    return next(exact, None) or next(in_thread, None) or next(below, None)
