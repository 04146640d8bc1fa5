"""What people say among themselves in a thread in which the bot takes part.

It is kept so that later work in that thread can draw on it. It never starts any.
"""

from collections.abc import Sequence

from core.base.files import File
from core.contracts.addresses import Thread
from core.contracts.context import AppContext
from core.contracts.events import Message
from core.inbox.restored import restore_after
from core.people.identity import record_author
from core.people.permissions import has_access
from core.records.files import keep_file
from core.records.threads import masked, store_message
from storage.statuses import InboxStatus, JobKind
from storage.tables.chat import InboxItem
from storage.transaction import Transaction


def takes_part(tx: Transaction, message: Message, thread: Thread) -> bool:
    """Whether the message is a reply in a thread where the bot was asked something, or reports."""
    place = {"room": thread.address.room, "root": thread.root}
    return thread.root != message.id and bool(
        tx.inbox.first(addressed=True, **place) or tx.destinations.first(**place)
    )


def keep_remark(
    ctx: AppContext, tx: Transaction, message: Message, thread: Thread, files: Sequence[File]
) -> None:
    if message.direct or not takes_part(tx, message, thread) or restore_after(tx, message):
        return
    person = record_author(ctx, tx, thread.address.platform, message.author)
    item = store_message(tx, masked(ctx, message), person, thread, InboxStatus.HEARD)
    for file in files:
        keep_file(tx, item.id, file, attached=True, seen=True)
    # Anybody else's files stay on the platform until a request needs the thread.
    if message.attachments and has_access(person):
        tx.enqueue(JobKind.TRIAGE_INBOX, item.id, person=item.person)


def give_way(tx: Transaction, remark: InboxItem) -> None:
    """Its author has added the bot's name, so it is received afresh, with every check."""
    tx.inbox.update(remark.id, status=InboxStatus.WITHDRAWN, message=remark.id)
