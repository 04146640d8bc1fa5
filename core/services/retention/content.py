"""Erases the content of missions, messages and our copies of posts. Logs and receipts stay."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from core.base.audit import GATEWAY_LOG
from core.base.codec import encode
from core.base.ids import SHORT_ID
from core.base.wording import ERASED
from core.contracts.cards import say
from core.outbox.queue import card_of
from core.records.content import learning_log
from core.records.schedules import schedule_id_in, schedule_subject
from storage.queries.erasure import chunks, hashes_in_rows, in_unerased_logs
from storage.rows import AtLeast
from storage.runner import cancel_jobs
from storage.statuses import Choice, InboxStatus, OutboxStatus, ScheduleStatus
from storage.tables.chat import InboxItem, OutboxItem
from storage.tables.memory import MemoryStatus
from storage.tables.missions import Mission
from storage.transaction import Erased, Transaction

_UNDER_WAY = (InboxStatus.NEW, InboxStatus.HELD)

_PAGE = 500
_OVER = (ScheduleStatus.DELETED, ScheduleStatus.FINISHED)


def erase_content(
    tx: Transaction, missions: Sequence[Mission], items: Sequence[InboxItem] = ()
) -> list[InboxItem]:
    """The missions have ended. Returns the messages that went too: those that nothing needs."""
    ids = tuple(mission.id for mission in missions)
    tx.missions.change({"erased_at": tx.now}, id=ids)
    messages = [*items, *(item for mission in missions for item in _messages_of(tx, mission))]
    unneeded = list({item.id: item for item in messages if _is_unneeded(tx, item)}.values())
    logs = (*ids, *(item.id for item in unneeded))
    tx.inbox.change({"erased_at": tx.now}, id=logs)
    blobs = hashes_in_rows(tx, logs)
    answers = [post for item in unneeded for post in _answers_to(tx, item)]
    blobs |= blank_posts(tx, [*tx.outbox.all(mission_id=ids), *answers])
    tx.files.remove(log=logs)
    tx.questions.remove(subject=logs)
    tx.jobs.change({"error": None}, subject=logs)
    tx.dispatches.change({"detail": ""}, mission_id=ids)
    for mission in missions:
        _detach(tx, mission)
        blobs |= _erase_callback(tx, mission) | _erase_learning_log(tx, mission)
    _erase_late_reasons(tx, ids)
    related = (other for mission in missions for other in related_missions(tx, mission))
    drop_blobs(tx, blobs - hashes_in_rows(tx, {m.id for m in related if not m.erased_at}))
    return unneeded


def drop_blobs(tx: Transaction, blobs: Collection[str]) -> None:
    """All but those that an unerased log or a memory still points to."""
    for chunk in chunks({*blobs} - in_unerased_logs(tx, blobs)):
        remembered = {
            version.text
            for version in tx.memory_versions.all(text=chunk)
            if tx.memories.need(version.memory).status != MemoryStatus.FORGOTTEN
        }
        tx.blobs.remove(id=tuple({*chunk} - remembered))


def related_missions(tx: Transaction, mission: Mission) -> Iterator[Mission]:
    """A retry or a follow-up takes over its parent's results, and shares their blobs."""
    while mission.parent:
        mission = tx.missions.need(mission.parent)
    generation = [tx.missions.need(mission.id)]
    while generation:
        yield from generation
        generation = tx.missions.all(parent=tuple(member.id for member in generation))


def _messages_of(tx: Transaction, mission: Mission) -> Iterator[InboxItem]:
    """The request in all its parts, and the notes and edits that were typed in its thread."""
    item = tx.inbox.get(mission.inbox_id) if mission.inbox_id else None
    while item:
        yield item
        yield from tx.inbox.all(joined_to=item.id)
        item = tx.inbox.get(item.continues) if item.continues else None
    for place in tx.destinations.all(mission_id=mission.id):
        if place.root:
            here = tuple(
                d.mission_id for d in tx.destinations.all(room=place.room, root=place.root)
            )
            if not tx.missions.count(id=here, erased_at=None):
                yield from tx.inbox.all(room=place.room, root=place.root)


def _is_unneeded(tx: Transaction, item: InboxItem) -> bool:
    lead = tx.inbox.need(item.joined_to or item.id)
    led_to = tx.missions.all(inbox_id=lead.id)
    return not (item.erased_at or lead.status in _UNDER_WAY) and all(m.erased_at for m in led_to)


def _detach(tx: Transaction, mission: Mission) -> None:
    """Removes what would read its content later: search, deadlines and its schedule's results."""
    tx.search_entries.remove(mission_id=mission.id)
    for deadline in tx.deadlines.all(mission_id=mission.id):
        tx.deadlines.update(deadline.id, status="done")
        cancel_jobs(tx, deadline.id)
    if mission.schedule and (schedule := tx.schedules.get(mission.schedule)):
        tx.schedules.update(
            schedule.id, results=[id for id in schedule.results if id != mission.id]
        )


def _erase_callback(tx: Transaction, mission: Mission) -> set[str]:
    request = tx.external_requests.get(mission.id)
    if request is None or request.callback is None:
        return set()
    tx.external_requests.update(request.id, callback=None, callback_error=None)
    return {request.callback}


def _erase_learning_log(tx: Transaction, mission: Mission) -> set[str]:
    """A model was shown the corrections, and proposed no memory. No receipt covers that log."""
    log = learning_log(mission.id)
    blobs = hashes_in_rows(tx, [log])
    cancel_jobs(tx, log)
    tx.events.remove(log=log)
    return blobs


def _erase_late_reasons(tx: Transaction, missions: tuple[str, ...]) -> None:
    """Release 0.1.0 put a reason that came after the mission's end into the gateway's log."""
    approvals = tuple(approval.id for approval in tx.approvals.all(mission_id=missions))
    if any(vote.note for vote in tx.votes.all(approval_id=approvals, choice=Choice.REJECT)):
        for event in tx.events.all(log=GATEWAY_LOG, kind="vote.reason_added"):
            if tx.blobs.get(event.blob) and tx.load_json(event.blob)["approval"] in approvals:
                tx.blobs.remove(id=event.blob)


def _blobs_of(tx: Transaction, posts: Iterable[OutboxItem]) -> set[str]:
    blobs = set()
    for post in posts:
        if post.card:
            blobs.add(post.card)
            with suppress(Erased):
                blobs.update(file.blob for file in card_of(tx, post).files)
    return blobs


def blank_posts(tx: Transaction, posts: Iterable[OutboxItem]) -> set[str]:
    """They are never sent or redrawn again. Returns the blobs that they held."""
    cards = list({post.id: post for post in posts if post.card}.values())
    held = _blobs_of(tx, cards)
    for post in cards:
        tx.outbox.update(
            post.id,
            card=tx.store(encode(say(ERASED))),
            subject=None,
            version=post.version + 1,
            status=post.status if post.status == OutboxStatus.SENT else OutboxStatus.DROPPED,
        )
    _remove_buttons(tx, cards)
    return held


def delete_posts(tx: Transaction, posts: Collection[OutboxItem]) -> set[str]:
    """Returns the blobs that they held."""
    held, ids = _blobs_of(tx, posts), tuple(post.id for post in posts)
    _remove_buttons(tx, posts)
    tx.posts.remove(outbox_id=ids)
    tx.outbox.remove(id=ids)
    return held


def _remove_buttons(tx: Transaction, posts: Collection[OutboxItem]) -> None:
    if ids := tuple(post.id for post in posts):
        tx.buttons.remove(outbox_id=ids)
        tx.questions.remove(outbox_id=ids)


def shows_a_schedule(tx: Transaction, post: OutboxItem) -> bool:
    """Whether it is the card of a schedule that can still be paused or changed."""
    if not (post.subject or "").startswith(schedule_subject("")):
        return False
    schedule = tx.schedules.get(schedule_id_in(str(post.subject)))
    return schedule is not None and schedule.status not in _OVER


def _answers_to(tx: Transaction, item: InboxItem) -> list[OutboxItem]:
    """What the thread was told, outside any mission, until the next message that is kept."""
    thread = {"room": item.room, "root": item.root}
    since = AtLeast(item.received_at)
    following = tx.inbox.first("received_at", erased_at=None, received_at=since, **thread)
    return [
        post
        for post in tx.outbox.all("id", None, mission_id=None, created_at=since, **thread)
        if (following is None or post.created_at <= following.received_at)
        and not shows_a_schedule(tx, post)
    ]


def posts_naming(tx: Transaction, missions: Collection[str]) -> list[int]:
    """Listings, receipts and copies in other threads name the mission that they quote."""
    wanted, found, start = set(missions), [], 0
    while page := tx.outbox.all("id", _PAGE, mission_id=None, id=AtLeast(start)):
        for blob in tx.blobs.all(id=tuple(post.card for post in page if post.card)):
            if not wanted.isdisjoint(re.findall(rf"\b{SHORT_ID}\b", blob.data.decode())):
                found += [post for post in page if post.card == blob.id]
        start = page[-1].id + 1
    return [post.id for post in found if not shows_a_schedule(tx, post)]
