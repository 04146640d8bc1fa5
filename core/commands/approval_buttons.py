"""What the buttons of an approval card do."""

from collections.abc import Mapping

from core.approvals.editing import edit_inputs, edit_revision
from core.approvals.voting import GapsRemain, add_reason, cast_vote, open_revision, own_rejection
from core.contracts.cards import Button, Card, Link, Text, say
from core.contracts.context import AppContext
from core.contracts.events import Form, Input, values_from_text
from core.outbox.queue import post, post_privately, remove_buttons
from core.people.identity import Actor
from core.people.sign_in import sign_in_link
from storage.statuses import Choice
from storage.transaction import Transaction

LONGEST_REPLY = 4000
"""Where there are no forms, text comes back as one chat message."""


def approve(ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str) -> str | None:
    try:
        cast_vote(ctx, tx, actor, revision_id, Choice.APPROVE)
    except GapsRemain as gaps:
        subject = f"gaps:{revision_id}"
        room = actor.thread.address.room if actor.thread else None
        if actor.thread and not tx.outbox.first(subject=subject, room=room):
            card = Card(
                title="Approve it with its gaps?",
                blocks=(Text((f"{gaps} Edit on the card fills them in.",)),),
                buttons=(Button(f"anyway:{revision_id}", "Approve anyway"),),
            )
            post(ctx, tx, actor.thread, card, subject=subject)
        return "Not approved yet: the draft still has gaps. Use Approve anyway, or Edit."
    return None


def approve_anyway(ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str) -> None:
    cast_vote(ctx, tx, actor, revision_id, Choice.APPROVE, despite_gaps=True)


def reject(ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str) -> None:
    cast_vote(ctx, tx, actor, revision_id, Choice.REJECT)


def changes_form(ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str) -> Form:
    open_revision(ctx, tx, actor, revision_id, "revise")
    note = Input(name="note", label="What should change")
    return Form(id=f"changes:{revision_id}", title="Request changes", submit="Send", inputs=(note,))


def request_changes(
    ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str, values: Mapping[str, str]
) -> None:
    cast_vote(ctx, tx, actor, revision_id, Choice.REQUEST_CHANGES, values.get("note", ""))


def reason_form(ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str) -> Form:
    own_rejection(tx, actor, revision_id)
    note = Input(name="note", label="The reason")
    return Form(id=f"reason:{revision_id}", title="Add a reason", submit="Add", inputs=(note,))


def give_reason(
    ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str, values: Mapping[str, str]
) -> str:
    add_reason(ctx, tx, actor, revision_id, values.get("note", ""))
    approval = tx.approvals.need(tx.revisions.need(revision_id).approval_id)
    remove_buttons(ctx, tx, f"end:{approval.mission_id}")
    tx.questions.remove(user=actor.user, subject=f"reason:{revision_id}")
    return "The reason is on the card now."


def edit_form(ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str) -> Form:
    inputs = edit_inputs(ctx, tx, actor, revision_id)
    return Form(
        id=f"edit:{revision_id}", title="Edit", submit="Save as a new revision", inputs=inputs
    )


def edit(
    ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str, values: Mapping[str, str]
) -> str | None:
    if actor.thread and not ctx.settings.platforms[actor.thread.address.platform].form_limit:
        inputs, reply = edit_inputs(ctx, tx, actor, revision_id), values.get("body", "")
        # A chat app sends a longer reply as several messages, of which this would be the first.
        if len(reply.encode("utf-16-le", "replace")) // 2 > LONGEST_REPLY:
            return edit_in_browser(ctx, tx, actor, revision_id)
        values = values_from_text(reply, inputs)
        if len(values) > 1 and not values["body"].strip():
            # Nobody should have to type the whole text again to change its subject.
            values["body"] = inputs[-1].value
    edit_revision(ctx, tx, actor, revision_id, values)
    return None


def edit_in_browser(ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str) -> str:
    link = sign_in_link(ctx, tx, actor.person, then=f"/edit/{revision_id}")
    text = "This text is too long to edit here without cutting it. Edit it in the browser: "
    post_privately(ctx, tx, actor, say(text, Link(link, link)))
    return "This is too long to edit here. I am sending you a private link to the browser."
