"""The chat commands `standing` and `standing revoke`."""

from core.approvals.cover import Cover, how_long, terms_in_words, whose
from core.approvals.standing import Standing, revoke_standing, standing_approvals
from core.base.i18n import joined, tr
from core.base.wording import listing
from core.commands.invocation import Invocation, quoted
from core.contracts.cards import Card, Styled, Text, code, say, with_commands
from core.contracts.context import AppContext
from core.outbox.queue import post
from core.people.identity import Actor
from storage.transaction import Transaction

_MOST_TERMS = 6


def standing(call: Invocation) -> Card:
    page, more = call.page_of(standing_approvals(call.ctx, call.tx, call.actor), 10)
    hint = tr("Message me directly to see those of other chats.")
    elsewhere = () if call.actor.direct else ((hint,),)
    if not page:
        return Card(blocks=(Text((tr("No standing approval applies here."),)),), footer=elsewhere)
    ending = tr("`standing revoke ID` ends one.")
    return Card(
        title=tr("Standing approvals"),
        blocks=tuple(_entry(one, one.cover) for one in page if one.cover),
        footer=(*more, with_commands(ending), *elsewhere),
    )


def _entry(one: Standing, cover: Cover) -> Text:
    terms = ["\n" + quoted(label, 60) + ": " + quoted(how) for label, how in terms_in_words(cover)]
    if hidden := len(terms[_MOST_TERMS:]):
        terms[_MOST_TERMS:] = ["\n" + tr("and {n:,} more", n=hidden)]
    state = tr(
        "Approved by {names}. Used today: {n:,}.", names=listing(one.signers), n=one.used_today
    )
    said = joined(" ", [whose(cover), how_long(cover), state])
    return Text((Styled(cover.tool, "bold"), "  ", code(one.row.id), *terms, "\n", said))


def revoke(call: Invocation) -> Card:
    return say(revoke_standing(call.ctx, call.tx, call.actor, call.command.target))


def revoke_by_tap(ctx: AppContext, tx: Transaction, actor: Actor, standing_id: str) -> None:
    words = revoke_standing(ctx, tx, actor, standing_id)
    if actor.thread:
        post(ctx, tx, actor.thread, say(words))
