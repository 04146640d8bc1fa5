"""Proposes a standing approval from a call's card, and grants it once it is approved."""

from contextlib import suppress
from dataclasses import replace

from core.approvals.arguments import flattened
from core.approvals.cards import offers_standing
from core.approvals.cover import (
    Cover,
    cover_blocks,
    cover_of,
    fixed_cases,
    for_any_case,
    how_long,
    term_for,
    terms_in_words,
)
from core.approvals.deciding import cast_vote, open_revision
from core.approvals.opening import add_revision
from core.approvals.questions import tool_of
from core.approvals.standing import chat_of
from core.base.audit import record
from core.base.codec import encode
from core.base.errors import Refusal
from core.base.i18n import joined, tr
from core.base.wording import excerpt
from core.contracts.addresses import Address
from core.contracts.cards import Button, Card, plain_block, say, with_commands
from core.contracts.content import Content
from core.contracts.context import AppContext
from core.missions.start import ask_without_steps
from core.people.identity import Actor, person_by_id
from core.people.places import place_words
from core.records.content import current_content, current_revision, load_content
from core.records.policy import counted_votes, policy_of
from core.records.threads import threads_of
from storage.statuses import ApprovalKind, ApprovalStatus, Choice, StandingStatus
from storage.tables.approvals import Approval, StandingApproval
from storage.tables.missions import Mission
from storage.transaction import Transaction


def propose_standing(ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str) -> Approval:
    """The proposal that waits already, if there is one."""
    approval, revision = open_revision(ctx, tx, actor, revision_id, "approve")
    call, mission = load_content(tx, revision.digest), tx.missions.need(approval.mission_id)
    if not offers_standing(ctx, approval, call):
        raise Refusal(tr("A call like this needs its own decision each time."))
    children = tuple(child.id for child in tx.missions.all(parent=mission.id))
    waiting = {"kind": ApprovalKind.STANDING, "status": ApprovalStatus.PENDING}
    for earlier in tx.approvals.all("id", None, mission_id=children, **waiting):
        if (current_content(tx, earlier).data or {})["revision"] == revision.id:
            return earlier
    limits, chat = ctx.services.tool_rules.standing, chat_of(ctx, tx, mission)
    requester = person_by_id(ctx, tx, mission.requester)
    cover = Cover(
        tool=tool_of(approval, call),
        arguments=call.arguments or {},
        schema=call.schema or {},
        terms=tuple(map(term_for, flattened(call.arguments or {}, call.schema))),
        per_day=limits.per_day,
        # The card shows no seconds.
        until=(tx.now + limits.lasts).replace(second=0, microsecond=0).isoformat(),
        zone=ctx.settings.zone.key,
        person=requester.name,
        crew=mission.crew,
        chat=place_words(tx, Address.parse(chat)) if chat else tr("the control room or the API"),
        revision=revision.id,
    )
    content = _content_of(cover, call.warnings)
    policy = policy_of(approval)
    return ask_without_steps(
        ctx,
        tx,
        ApprovalKind.STANDING,
        content,
        requester,
        threads_of(tx, mission.id, cards=True),
        private=mission.private,
        policy=replace(policy, expires=min(policy.expires, (cover.ends - tx.now).total_seconds())),
        parent=mission,
    )


def _content_of(cover: Cover, warnings: tuple[str, ...]) -> Content:
    return Content(
        title=f"Standing approval for {cover.tool}",
        body="\n".join(map(plain_block, cover_blocks(cover))),
        warnings=warnings,
        data=encode(cover),
    )


def widen_standing(ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str) -> None:
    """A new revision, which everyone has to sign afresh."""
    approval, revision = open_revision(ctx, tx, actor, revision_id, "approve")
    old = load_content(tx, revision.digest)
    if approval.kind != ApprovalKind.STANDING or not fixed_cases(cover_of(old)):
        raise Refusal(tr("Nothing was changed, so the card stays as it is."))
    add_revision(ctx, tx, approval, _content_of(for_any_case(cover_of(old)), old.warnings))


def grant_standing(
    ctx: AppContext, tx: Transaction, mission: Mission, approval: Approval, content: Content
) -> Card:
    cover, source = cover_of(content), tx.missions.need(str(mission.parent))
    tx.standing_approvals.add(
        StandingApproval(
            id=mission.id,
            mission_id=source.id,
            tool=cover.tool,
            person=source.requester,
            crew=source.crew,
            chat=chat_of(ctx, tx, source),
            status=StandingStatus.ACTIVE,
            created_at=tx.now,
            expires_at=cover.ends,
        )
    )
    details = {"tool": cover.tool, "until": cover.until, "per_day": cover.per_day}
    record(tx, mission.id, "approval.standing", details, seen=True)
    _approve_the_call(ctx, tx, approval, cover)
    granted = tr("Calls of {tool} like that one now run without asking.", tool=cover.tool)
    terms = excerpt(" · ".join(": ".join(term) for term in terms_in_words(cover)), 300)
    ending = tr("`standing revoke {id}` ends that sooner.", id=mission.id)
    return say(
        joined("\n", filter(None, [granted, terms, how_long(cover)])),
        " ",
        *with_commands(ending),
        buttons=(Button(f"revoke:{mission.id}", tr("Revoke")),),
    )


def _approve_the_call(ctx: AppContext, tx: Transaction, approval: Approval, cover: Cover) -> None:
    for vote, person in counted_votes(ctx, tx, approval, current_revision(tx, approval)):
        # It may have been decided or edited meanwhile, or have this person's vote already.
        with suppress(Refusal), tx.savepoint():
            cast_vote(ctx, tx, Actor(person=person, door=vote.door), cover.revision, Choice.APPROVE)
