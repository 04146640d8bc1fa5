"""Erases the content of missions, messages and our copies of posts. Logs and receipts stay."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from core.base.audit import GATEWAY_LOG
from core.base.codec import Json, encode
from core.base.wording import ERASED
from core.contracts.cards import say
from core.effects.outcomes import CALLBACK_PREFIX
from core.outbox.queue import MAIL_PREFIX, card_of
from core.records.answers import answers_of
from core.records.content import TOOL_CALL_CREW, current_content, learning_log
from core.records.goals import stop_for_erasure
from core.records.schedules import schedule_id_in, schedule_subject
from storage.queries.erasure import chunks, hashes_in_rows, in_unerased_logs
from storage.rows import AtLeast
from storage.runner import UNFINISHED, cancel_jobs
from storage.statuses import (
    ApprovalKind,
    ApprovalStatus,
    Choice,
    InboxStatus,
    JobKind,
    OutboxStatus,
    ScheduleStatus,
)
from storage.tables.chat import InboxItem, OutboxItem
from storage.tables.memory import MemoryStatus
from storage.tables.missions import Mission
from storage.transaction import Erased, Transaction

UNDER_WAY = (InboxStatus.NEW, InboxStatus.HELD)
_FIGURES = ("symbol", "side", "quantity", "price", "price_date", "currency")
_FIGURE = re.compile(r"[\w.^=&+-]{1,64}")
_PAGE = 500
_OVER = (ScheduleStatus.DELETED, ScheduleStatus.FINISHED)


def erase_content(
    tx: Transaction, missions: Sequence[Mission], items: Sequence[InboxItem] = ()
) -> list[InboxItem]:
    """The missions have ended. Returns the messages that went too: those that nothing needs."""
    ids = tuple(mission.id for mission in missions)
    tx.missions.change({"erased_at": tx.now}, id=ids)
    unneeded = messages_going_with(tx, missions, items)
    logs = (*ids, *(item.id for item in unneeded))
    _keep_figures(tx, ids)
    tx.inbox.change({"erased_at": tx.now, "crew": None}, id=logs)
    stop_for_erasure(tx, inbox_id=logs)
    blobs = hashes_in_rows(tx, logs)
    answers = [post for item in unneeded for post in _answers_to(tx, item)]
    blobs |= blank_posts(tx, [*tx.outbox.all(mission_id=ids), *answers])
    tx.files.remove(log=logs)
    tx.mail_keys.remove(log=logs)
    tx.questions.remove(subject=logs)
    subjects = (*logs, *map(learning_log, ids), *(CALLBACK_PREFIX + id for id in ids))
    tx.jobs.change({"error": None}, subject=subjects)
    # The link to a post with a file has the file's name in it.
    tx.destinations.change({"link": ""}, mission_id=ids)
    tx.dispatches.change({"detail": ""}, mission_id=ids)
    for mission in missions:
        _detach(tx, mission)
        blobs |= _erase_callback(tx, mission) | erase_learning_log(tx, mission.id)
        blobs |= _erase_skill_jobs(tx, mission)
    _erase_late_reasons(tx, ids)
    related = (other for mission in missions for other in related_missions(tx, mission))
    drop_blobs(tx, blobs - hashes_in_rows(tx, {m.id for m in related if not m.erased_at}))
    return unneeded


def messages_going_with(
    tx: Transaction, missions: Sequence[Mission], items: Sequence[InboxItem]
) -> list[InboxItem]:
    """Of their own and the given ones, those that no other mission needs."""
    going = {mission.id for mission in missions}

    def all_go(ids: Iterable[str]) -> bool:
        return not tx.missions.count(id=tuple({*ids} - going), erased_at=None)

    def is_unneeded(item: InboxItem) -> bool:
        lead = tx.inbox.need(item.joined_to or item.id)
        led_to = (mission.id for mission in tx.missions.all(inbox_id=lead.id))
        return not (item.erased_at or lead.status in UNDER_WAY) and all_go(led_to)

    theirs = (item for mission in missions for item in _messages_of(tx, mission, all_go))
    return list(filter(is_unneeded, {item.id: item for item in (*items, *theirs)}.values()))


def _keep_figures(tx: Transaction, missions: tuple[str, ...]) -> None:
    """Every later position rests on each trade. Nothing is kept that could be a sentence."""
    trades = {"kind": ApprovalKind.TRADE_SIMULATION, "status": ApprovalStatus.APPROVED}
    for approval in tx.approvals.all("id", None, mission_id=missions, figures=None, **trades):
        with suppress(Erased):
            data = current_content(tx, approval).data or {}
            kept = {k: data[k] for k in _FIGURES if _FIGURE.fullmatch(str(data.get(k, "")))}
            tx.approvals.update(approval.id, figures=kept)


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


def _messages_of(
    tx: Transaction, mission: Mission, all_go: Callable[[Iterable[str]], bool]
) -> Iterator[InboxItem]:
    """The request in all its parts, and the notes and edits that were typed in its thread."""
    item = tx.inbox.get(mission.inbox_id) if mission.inbox_id else None
    while item:
        yield item
        yield from tx.inbox.all(joined_to=item.id)
        item = tx.inbox.get(item.continues) if item.continues else None
    for answer in answers_of(tx, mission.id):
        if answer.message:
            yield from (*tx.inbox.all(id=answer.message), *tx.inbox.all(joined_to=answer.message))
    for place in tx.destinations.all(mission_id=mission.id):
        if place.root:
            thread = {"room": place.room, "root": place.root}
            if all_go(row.mission_id for row in tx.destinations.all("id", None, **thread)):
                yield from tx.inbox.all("id", None, **thread)


def _detach(tx: Transaction, mission: Mission) -> None:
    """Removes what would read its content later: search, deadlines and its schedule's results."""
    tx.search_entries.remove(mission_id=mission.id)
    if mission.crew == TOOL_CALL_CREW:
        # A proxied call's key is an unsalted hash of its arguments.
        tx.idempotency_keys.remove(subject=mission.id)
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
    if request.callback_error:
        erase_gateway_events(tx, "callback.ended", lambda ended: ended["mission"] == mission.id)
    return {request.callback}


def _erase_skill_jobs(tx: Transaction, mission: Mission) -> set[str]:
    """A job that has written its skill's file still has the name and the text."""
    blobs = set()
    for job in tx.jobs.all(kind=JobKind.WRITE_SKILL) if mission.crew == "skill" else ():
        if job.details and job.details["mission"] == mission.id and job.status not in UNFINISHED:
            blobs.add(job.details["text"])
            tx.jobs.update(job.id, subject=mission.id, details=None, error=None)
    return blobs


def erase_gateway_events(tx: Transaction, kind: str, goes: Callable[[Json], bool]) -> None:
    for event in tx.events.all(log=GATEWAY_LOG, kind=kind):
        with suppress(Erased):
            if goes(tx.load_json(event.blob)):
                tx.blobs.remove(id=event.blob)


def erase_learning_log(tx: Transaction, mission_id: str) -> set[str]:
    """A model was shown the corrections, and proposed no memory. No receipt covers that log."""
    log = learning_log(mission_id)
    blobs = hashes_in_rows(tx, [log])
    cancel_jobs(tx, log)
    tx.events.remove(log=log)
    return blobs


def _erase_late_reasons(tx: Transaction, missions: tuple[str, ...]) -> None:
    """Release 0.1.0 put a reason that came after the mission's end into the gateway's log."""
    approvals = tuple(approval.id for approval in tx.approvals.all(mission_id=missions))
    if any(vote.note for vote in tx.votes.all(approval_id=approvals, choice=Choice.REJECT)):
        erase_gateway_events(tx, "vote.reason_added", lambda late: late["approval"] in approvals)


def _blobs_of(tx: Transaction, posts: Iterable[OutboxItem]) -> set[str]:
    blobs = set()
    for post in posts:
        if post.card:
            blobs.add(post.card)
            blobs.update(filter(None, (part.card for part in tx.posts.all(outbox_id=post.id))))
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
            error=None,
            version=post.version + 1,
            status=post.status if post.status == OutboxStatus.SENT else OutboxStatus.DROPPED,
        )
    _remove_buttons(tx, cards)
    # A platform puts a file's name into its link, and into its reason for refusing it.
    tx.posts.change({"link": "", "card": None}, outbox_id=tuple(post.id for post in cards))
    _erase_failures(tx, cards)
    return held


def delete_posts(tx: Transaction, posts: Collection[OutboxItem]) -> set[str]:
    """Returns the blobs that they held."""
    held, ids = _blobs_of(tx, posts), tuple(post.id for post in posts)
    _remove_buttons(tx, posts)
    _erase_failures(tx, posts)
    tx.posts.remove(outbox_id=ids)
    tx.outbox.remove(id=ids)
    return held


def _erase_failures(tx: Transaction, posts: Iterable[OutboxItem]) -> None:
    if failed := {(post.address, post.error) for post in posts if post.error}:
        erase_gateway_events(tx, "delivery.failed", lambda d: (d["to"], d["reason"]) in failed)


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
    shown = tx.outbox.all(subject=MAIL_PREFIX + item.id)
    if not item.root:
        return shown
    thread = {"room": item.room, "root": item.root}
    since = AtLeast(item.received_at)
    following = tx.inbox.first("received_at", erased_at=None, received_at=since, **thread)
    return shown + [
        post
        for post in tx.outbox.all("id", None, mission_id=None, created_at=since, **thread)
        if (following is None or post.created_at <= following.received_at)
        and not shows_a_schedule(tx, post)
    ]


def posts_naming(tx: Transaction, names: Callable[[str], bool]) -> list[int]:
    """Listings, receipts and copies in other threads name what they quote."""
    found, start = [], 0
    while page := tx.outbox.all("id", _PAGE, mission_id=None, id=AtLeast(start)):
        for blob, card in tx.load_all(post.card for post in page if post.card).items():
            if names(card.decode()):
                found += [post for post in page if post.card == blob]
        start = page[-1].id + 1
    return [post.id for post in found if not shows_a_schedule(tx, post)]
