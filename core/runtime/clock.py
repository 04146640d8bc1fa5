"""Notices that the clock was set back, and brings forward whatever waits for it.

What was stamped with a time that is still to come counts as having happened now. So a second
correction changes nothing more. The audit log, missions and receipts keep their times.
"""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from core.base.wording import moment
from core.commands.pairing import CODE_LIFE
from core.contracts.context import AppContext
from core.missions.approval_timers import rewind_approvals
from core.missions.deadlines import rewind_deadlines
from core.outbox.queue import REASON_LIFE
from core.people.sign_in import LINK_LIFE, SESSION_LIFE
from core.schedules.runs import rewind_schedules
from storage.rows import Above
from storage.statuses import JobKind, JobStatus
from storage.tables.record import Fact
from storage.transaction import Transaction

log = logging.getLogger(__name__)

_LAST_SEEN = "clock"
_TOLERANCE = timedelta(minutes=1)
_NOTE_EVERY = timedelta(minutes=5)
_LOOK_EVERY = 5.0
# A machine without a battery starts in 1970. Going by that would expire everything afterwards.
_EARLIEST = datetime(2025, 1, 1, tzinfo=UTC)
_AT_A_SET_TIME = (
    JobKind.RUN_SCHEDULE,
    JobKind.WATCH_DEADLINE,
    JobKind.RELEASE_BUDGET,
    JobKind.WAKE_GOAL,
)


async def watch_clock(ctx: AppContext) -> None:
    """Runs until cancelled, in the leader alone: another machine's clock may differ."""
    seen = noted = await ctx.write(check_clock)
    with ctx.db.watching("jobs") as changed:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_EVERY):
                    await changed.wait()
            changed.clear()
            now = ctx.db.clock()
            if not seen - _TOLERANCE <= now < noted + _NOTE_EVERY:
                noted = await ctx.write(check_clock, seen)
            seen = now


def check_clock(ctx: AppContext, tx: Transaction, seen: datetime = _EARLIEST) -> datetime:
    """Notes the time and returns it. `seen` is what the clock showed a moment ago."""
    if tx.now < _EARLIEST:
        return tx.now
    noted = tx.facts.get(_LAST_SEEN)
    # A command may have queued it, while no gateway ran to note the time.
    newest = tx.jobs.first("-created_at", status=JobStatus.QUEUED)
    latest = max(
        seen,
        datetime.fromisoformat(noted.value) if noted else seen,
        newest.created_at if newest else seen,
    )
    if latest > tx.now + _TOLERANCE:
        was = moment(latest, ctx.settings.zone)
        log.warning("The clock was set back from %s. What waits goes by the new time.", was)
        rewind_approvals(ctx, tx)
        rewind_deadlines(ctx, tx)
        rewind_schedules(ctx, tx, latest - tx.now)
        _rewind_jobs(tx)
        _rewind_expiries(tx)
        _rewind_chats(tx)
    tx.facts.remove(id=_LAST_SEEN)
    tx.facts.add(Fact(id=_LAST_SEEN, value=tx.now.isoformat()))
    return tx.now


def _rewind_jobs(tx: Transaction) -> None:
    """A retry may as well come early, and an approval's watch finds its own next time."""
    later, queued = Above(tx.now), JobStatus.QUEUED
    kinds = tuple(kind for kind in JobKind if kind not in _AT_A_SET_TIME)
    tx.jobs.change({"run_at": tx.now}, status=queued, kind=kinds, run_at=later)
    for hold in tx.budget_holds.all(created_at=later):
        # It waits for the end of a day that has not begun, and today has a budget of its own.
        tx.jobs.change({"run_at": tx.now}, status=queued, subject=hold.id)
    tx.jobs.change({"created_at": tx.now}, status=queued, created_at=later)


def _rewind_expiries(tx: Transaction) -> None:
    for kind, life in (("link", LINK_LIFE), ("session", SESSION_LIFE)):
        end = tx.now + life
        tx.sign_ins.change({"expires_at": end}, kind=kind, expires_at=Above(end))
    fresh = {"created_at": tx.now, "expires_at": tx.now + CODE_LIFE}
    tx.pairings.change(fresh, created_at=Above(tx.now))
    for question in tx.questions.all(expires_at=Above(tx.now)):
        post = tx.outbox.get(question.outbox_id) if question.outbox_id else None
        life = question.expires_at - post.created_at if post else REASON_LIFE
        tx.questions.update(question.id, expires_at=min(question.expires_at, tx.now + life))


def _rewind_chats(tx: Transaction) -> None:
    later = Above(tx.now)
    tx.outbox.change({"not_before": None}, not_before=later)
    # A chat's history is searched from this time on, and the true one is not known.
    tx.posts.change({"started_at": tx.now - timedelta(days=1)}, in_doubt=True, started_at=later)
    # A conversation is read in the order of these times, so they keep their order.
    messages, posts = tx.inbox.all(received_at=later), tx.outbox.all(created_at=later)
    times = {message.received_at for message in messages} | {post.created_at for post in posts}
    moved = {
        time: tx.now - timedelta(microseconds=place)
        for place, time in enumerate(sorted(times, reverse=True), 1)
    }
    for message in messages:
        tx.inbox.update(message.id, received_at=moved[message.received_at])
    for post in posts:
        tx.outbox.update(post.id, created_at=moved[post.created_at])
