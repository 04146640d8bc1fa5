"""The chat commands `schedule` and `schedules`."""

from dataclasses import replace

from core.chat.cards import Card, code, say
from core.commands.command import Asking
from core.people.identity import require_member
from core.schedules.cards import post_card
from core.schedules.finding import KEPT, shown_in, subject_of
from core.schedules.proposing import propose_schedule
from core.schedules.requests import EXAMPLE, quotes_in, read_wish
from core.schedules.when import Unreadable
from core.wording import counted
from storage.statuses import InboxStatus, JobKind

_MOST_LISTED = 20


def schedule(asking: Asking) -> Card | None:
    desk, tx, actor, item = asking.desk, asking.tx, asking.actor, asking.item
    require_member(desk, tx, actor)
    wish = read_wish(desk, asking.command.target, asking.command.text)
    try:
        with tx.savepoint():
            wish = replace(wish, quotes=quotes_in(tx, item))
            propose_schedule(desk, tx, actor, asking.thread, wish)
    except Unreadable:
        if not desk.models.configured:
            raise
        tx.inbox.update(item.id, status=InboxStatus.NEW)
        tx.enqueue(JobKind.TRIAGE_INBOX, item.id, person=item.person)
    return None


def schedules(asking: Asking) -> Card | None:
    """A card for each, so that it is plain which schedule a button belongs to."""
    tx, actor, room = asking.tx, asking.actor, asking.thread.address.room
    kept = tx.schedules.all("created_at id", status=KEPT)
    own = [one for one in kept if one.owner == actor.person.id]
    shown = [one for one in kept if shown_in(tx, room, one) or (actor.direct and one in own)]
    for one in shown[:_MOST_LISTED]:
        # Only the first card and the newest are kept current, or each listing would add an edit.
        for copy in tx.outbox.all(subject=subject_of(one.id), room=room)[1:]:
            tx.outbox.update(copy.id, subject=None)
        post_card(asking.desk, tx, one, asking.thread)
    if len(shown) > _MOST_LISTED:
        more = len(shown) - _MOST_LISTED
        return say(f"…and {more} more. ", code("countersign schedules list"), " shows them all.")
    if elsewhere := sum(one not in shown for one in own):
        count = counted(elsewhere, "schedule")
        return say(f"You have {count} in other chats. Message me directly to see all of yours.")
    return None if shown else say("There are no schedules here. Try ", code(EXAMPLE))
