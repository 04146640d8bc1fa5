"""The chat commands `schedule` and `schedules`."""

from dataclasses import replace

from core.base.wording import counted
from core.commands.invocation import Invocation
from core.contracts.cards import Card, code, say
from core.people.permissions import require_member
from core.records.schedules import schedule_subject
from core.schedules.cards import post_card
from core.schedules.lookup import KEPT, shown_in
from core.schedules.proposals import propose_schedule
from core.schedules.requests import EXAMPLE, parse_request, quotes_in
from core.schedules.when import Unreadable
from storage.statuses import InboxStatus, JobKind


def schedule(call: Invocation) -> Card | None:
    ctx, tx, actor, item = call.ctx, call.tx, call.actor, call.item
    require_member(ctx, tx, actor)
    request = parse_request(ctx, call.command.target, call.command.text)
    try:
        with tx.savepoint():
            request = replace(request, quotes=quotes_in(tx, item))
            propose_schedule(ctx, tx, actor, call.thread, request)
    except Unreadable:
        if not ctx.services.models.configured:
            raise
        tx.inbox.update(item.id, status=InboxStatus.NEW)
        tx.enqueue(JobKind.TRIAGE_INBOX, item.id, person=item.person)
    return None


def schedules(call: Invocation) -> Card | None:
    """A card for each, so that it is plain which schedule a button belongs to."""
    tx, actor, room = call.tx, call.actor, call.thread.address.room
    kept = tx.schedules.all("created_at id", status=KEPT)
    own = {one.id for one in kept if one.owner == actor.person.id}
    shown = [one for one in kept if shown_in(tx, room, one) or (actor.direct and one.id in own)]
    page, more = call.page_of(shown)
    for one in page:
        # Only the first card and the newest are kept current, or each listing would add an edit.
        for copy in tx.outbox.all(subject=schedule_subject(one.id), room=room)[1:]:
            tx.outbox.update(copy.id, subject=None)
        post_card(call.ctx, tx, one, call.thread)
    if more:
        return say(*more[0])
    if elsewhere := len(own - {one.id for one in shown}):
        count = counted(elsewhere, "schedule")
        return say(f"You have {count} in other chats. Message me directly to see all of yours.")
    return None if shown else say("There are no schedules here. Try ", code(EXAMPLE))
