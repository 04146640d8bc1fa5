"""The buttons and forms of an approval's card."""

from collections.abc import Mapping

from core.approvals.deciding import GapsRemain, cast_vote, edit_inputs, edit_revision, open_revision
from core.approvals.reasons import add_reason, offer_reason, own_rejection
from core.base.i18n import in_language, tr
from core.contracts.cards import Button, Card, Link, Text, say
from core.contracts.context import AppContext
from core.contracts.events import Form, Input, values_from_text
from core.missions.standing import propose_standing
from core.outbox.queue import post, post_privately
from core.people.identity import Actor
from core.people.language import language_at
from core.people.sign_in import own_link
from core.records.content import load_content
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
            how = tr("Edit on the card fills them in. Otherwise the marks stay in the text.")
            card = Card(
                title=tr("Approve it with its gaps?"),
                blocks=(Text((str(gaps) + " " + how,)),),
                buttons=(Button(f"anyway:{revision_id}", tr("Approve anyway")),),
            )
            post(ctx, tx, actor.thread, card, subject=subject)
        return tr("Not approved yet: the draft still has gaps. Use Approve anyway, or Edit.")
    return None


def approve_anyway(ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str) -> None:
    cast_vote(ctx, tx, actor, revision_id, Choice.APPROVE, despite_gaps=True)


def reject(ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str) -> None:
    cast_vote(ctx, tx, actor, revision_id, Choice.REJECT)
    offer_reason(ctx, tx, actor, revision_id)


def allow_for_a_while(ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str) -> str:
    propose_standing(ctx, tx, actor, revision_id)
    return tr("Nothing is allowed yet. A card of its own says what this would cover.")


def changes_form(ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str) -> Form:
    open_revision(ctx, tx, actor, revision_id, "revise")
    note = Input(name="note", label=tr("What should change"))
    return Form(
        id=f"changes:{revision_id}",
        title=tr("Request changes"),
        submit=tr("Send"),
        inputs=(note,),
        prompt=tr("Reply to this message with what should change."),
    )


def request_changes(
    ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str, values: Mapping[str, str]
) -> None:
    cast_vote(ctx, tx, actor, revision_id, Choice.REQUEST_CHANGES, values.get("note", ""))


def reason_form(ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str) -> Form:
    own_rejection(tx, actor, revision_id)
    note = Input(name="note", label=tr("The reason"))
    return Form(
        id=f"reason:{revision_id}",
        title=tr("Add a reason"),
        submit=tr("Add"),
        inputs=(note,),
        prompt=tr("Reply to this message with the reason."),
    )


def give_reason(
    ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str, values: Mapping[str, str]
) -> None:
    add_reason(ctx, tx, actor, revision_id, values.get("note", ""))


def edit_form(ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str) -> Form:
    inputs = edit_inputs(ctx, tx, actor, revision_id)
    prompt = tr("Reply to this message with the whole new text.")
    if load_content(tx, tx.revisions.need(revision_id).digest).arguments is not None:
        prompt = tr(
            "Reply to this message with a line for each field that should change, such as “{line}”."
        ).format(line=inputs[0].value.partition(":")[0] + ": …")
    elif inputs[:-1]:
        hint = tr("To change the “{label}” too, begin with “{label}: …”.")
        prompt += " " + hint.format(label=inputs[-2].label)
    submit = tr("Save as a new revision")
    return Form(
        id=f"edit:{revision_id}", title=tr("Edit"), submit=submit, inputs=inputs, prompt=prompt
    )


def edit(
    ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str, values: Mapping[str, str]
) -> str | None:
    if actor.thread and not ctx.settings.platforms[actor.thread.address.platform].form_limit:
        inputs, reply = edit_inputs(ctx, tx, actor, revision_id), values.get("body", "")
        # A chat app sends a longer reply as several messages, of which this would be the first.
        if len(reply.encode("utf-16-le", "replace")) // 2 > LONGEST_REPLY:
            return edit_in_browser(ctx, tx, actor, revision_id)
        spoken = in_language(inputs, language_at(ctx, tx, actor.thread.address))
        # The labels count in the chat's language, and in English everywhere.
        values = max((values_from_text(reply, one) for one in (spoken, inputs)), key=len)
        if len(values) > 1 and not values["body"].strip():
            # Nobody should have to type the whole text again to change its subject.
            values["body"] = inputs[-1].value
    edit_revision(ctx, tx, actor, revision_id, values)
    return None


def edit_in_browser(ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str) -> str:
    link = own_link(ctx, tx, actor, then=f"/edit/{revision_id}")
    text = tr("This text is too long to edit here without cutting it. Edit it in the browser:")
    post_privately(ctx, tx, actor, say(text, " ", Link(link, link)))
    return tr("This is too long to edit here. I am sending you a private link to the browser.")
