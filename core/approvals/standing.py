"""Standing approvals: finding one for a call, listing and ending them.

Each is the result of a mission of its own, whose id it has. So it has votes, a receipt, and content
that can be erased.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from core.approvals.cover import Cover, cover_of
from core.base.audit import record_for_gateway
from core.base.codec import Json
from core.base.errors import Missing, Refusal
from core.base.i18n import tr
from core.base.wording import excerpt, listing
from core.contracts.addresses import Address, Thread
from core.contracts.cards import say
from core.contracts.channels import current_address
from core.contracts.content import DELIVERABLE
from core.contracts.context import AppContext
from core.outbox.queue import post, remove_buttons
from core.people.identity import Actor, Scope
from core.people.permissions import may_revoke_standing, may_see_standing, readers_of, require_scope
from core.records.content import brief_of, current_content, current_revision
from core.records.daily_uses import used_today
from core.records.policy import Policy, counted_votes, is_stricter, policy_of, signed_by
from core.records.threads import threads_of
from storage.restored import last_restore
from storage.rows import Above
from storage.statuses import ApprovalStatus, StandingStatus
from storage.tables.approvals import Approval, StandingApproval
from storage.tables.missions import Mission
from storage.transaction import Erased, Transaction


@dataclass(frozen=True)
class Standing:
    row: StandingApproval
    status: StandingStatus
    cover: Cover | None
    """None once it was erased."""
    signers: list[str]
    used_today: int


def chat_of(ctx: AppContext, tx: Transaction, mission: Mission) -> str:
    """Where it was asked for, or else where its cards go. Empty if it has no chat."""
    places = [str(thread.address) for thread in threads_of(tx, mission.id, cards=True)]
    first = brief_of(tx, mission).origin or next(iter(places), "")
    return first and chat_at(ctx, tx, Address.parse(first))


def chat_at(ctx: AppContext, tx: Transaction, address: Address) -> str:
    return str(readers_of(ctx, tx, current_address(tx, address)))


def count_key(standing_id: str) -> str:
    return f"standing:{standing_id}"


def check_grantable(tx: Transaction, approval: Approval) -> None:
    """Retry and Reopen would ask under the team's policy, which need not be the call's."""
    source = tx.missions.need(str(tx.missions.need(approval.mission_id).parent))
    if approval.status != ApprovalStatus.PENDING or source.erased_at:
        raise Refusal(tr("This offer is over. Use “Allow for a while” on the next call's card."))


def _approval_of(tx: Transaction, row: StandingApproval) -> Approval:
    return tx.approvals.all(mission_id=row.id, key=DELIVERABLE)[0]


def standing_of(ctx: AppContext, tx: Transaction, row: StandingApproval) -> Standing:
    approval, cover = _approval_of(tx, row), None
    if tx.missions.count(id=(row.id, row.mission_id), erased_at=None) == 2:
        with suppress(Erased):
            cover = cover_of(current_content(tx, approval))
    status = _status(ctx, tx, row, approval) if cover else StandingStatus.ERASED
    used = used_today(ctx, tx, count_key(row.id))
    return Standing(row, status, cover, signed_by(tx, approval), used)


def _status(
    ctx: AppContext, tx: Transaction, row: StandingApproval, approval: Approval
) -> StandingStatus:
    if row.status != StandingStatus.ACTIVE:
        return row.status
    if row.expires_at <= tx.now:
        return StandingStatus.EXPIRED
    # A command can call a tool before the gateway's first start has ended it.
    if (restore := last_restore(tx)) and not restore.held:
        return StandingStatus.RESTORED
    signed = counted_votes(ctx, tx, approval, current_revision(tx, approval))
    return row.status if len(signed) >= policy_of(approval).quorum else StandingStatus.LAPSED


def covering(
    ctx: AppContext, tx: Transaction, arguments: Json, needed: Policy, **scope: str
) -> Iterator[tuple[Standing, Cover]]:
    """`scope` is the call's tool, person, crew and chat. The daily limit is left to the caller."""
    current = {"status": StandingStatus.ACTIVE, "expires_at": Above(tx.now)}
    for row in tx.standing_approvals.all("created_at id", None, **scope, **current):
        one = standing_of(ctx, tx, row)
        fits = one.status == StandingStatus.ACTIVE and one.cover and one.cover.takes_in(arguments)
        if fits and one.cover and not is_stricter(needed, policy_of(_approval_of(tx, row))):
            yield one, one.cover


def standing_approvals(
    ctx: AppContext, tx: Transaction, actor: Actor, *, ended: bool = False
) -> list[Standing]:
    """Those that the actor may see, newest first."""
    where = {} if ended else {"status": StandingStatus.ACTIVE, "expires_at": Above(tx.now)}
    found = (
        standing_of(ctx, tx, row)
        for row in tx.standing_approvals.all("-created_at id", None, **where)
        if may_see_standing(tx, actor, tx.missions.need(row.id))
    )
    return [one for one in found if ended or one.status == StandingStatus.ACTIVE]


def revoke_standing(ctx: AppContext, tx: Transaction, actor: Actor, typed: str) -> str:
    """Returns the words for it."""
    require_scope(actor, Scope.MANAGE)
    row = tx.standing_approvals.get(typed.strip().lower())
    if row is None or not may_see_standing(tx, actor, mission := tx.missions.need(row.id)):
        unknown = tr("I know of no standing approval {id} here. `standing list` shows them.")
        raise Missing(unknown.format(id=excerpt(typed, 40)))
    if not may_revoke_standing(tx, actor.person, mission):
        raise Refusal(tr("Only the person whom it is for, or an approver, can revoke this."))
    if row.status != StandingStatus.ACTIVE or row.expires_at <= tx.now:
        raise Refusal(tr("That standing approval has ended already."))
    words = tr(
        "{name} revoked the standing approval {id}, so it covers no more calls of {tool}.",
        name=actor.person.name,
        id=row.id,
        tool=row.tool,
    )
    by = {"person": actor.person.id, "door": actor.door}
    _end(ctx, tx, row, StandingStatus.REVOKED, words, by, actor.thread)
    return words


def end_restored(ctx: AppContext, tx: Transaction, news: str) -> None:
    """Nothing in a backup says which were revoked after it was made."""
    for row in tx.standing_approvals.all(status=StandingStatus.ACTIVE, expires_at=Above(tx.now)):
        words = tr(
            "I ended the standing approval {id} for {tool}, which may have been revoked since.",
            id=row.id,
            tool=row.tool,
        )
        _end(ctx, tx, row, StandingStatus.RESTORED, news + " " + words, {})


def end_lapsed(ctx: AppContext, tx: Transaction) -> None:
    """So that giving a role back revives none. Only the leader knows everyone's roles for sure."""
    for row in tx.standing_approvals.all(status=StandingStatus.ACTIVE, expires_at=Above(tx.now)):
        if (one := standing_of(ctx, tx, row)).status == StandingStatus.LAPSED:
            words = tr(
                "The standing approval {id} for {tool} has ended, because {names} could no longer "
                "give it.",
                id=row.id,
                tool=row.tool,
                names=listing(one.signers),
            )
            _end(ctx, tx, row, StandingStatus.LAPSED, words, {})


def _end(
    ctx: AppContext,
    tx: Transaction,
    row: StandingApproval,
    status: StandingStatus,
    words: str,
    by: Json,
    told: Thread | None = None,
) -> None:
    tx.standing_approvals.update(row.id, status=status)
    remove_buttons(ctx, tx, f"end:{row.id}")
    # An ended mission's own log is closed.
    record_for_gateway(tx, "standing.ended", {"standing": row.id, "status": status} | by)
    for thread in threads_of(tx, row.id):
        if told is None or thread.address.room != told.address.room:
            post(ctx, tx, thread, say(words), mission=row.id)
