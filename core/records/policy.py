"""Who may decide, and when enough of them have."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from core.base.codec import Json, decode
from core.base.i18n import tr, trn
from core.base.wording import listing
from core.contracts.content import DELIVERABLE
from core.contracts.context import AppContext
from core.contracts.settings import Policies, PolicySettings
from core.people.directory import directory_of
from core.people.identity import Person, everyone, name_of, person_by_id
from core.people.matching import root_of
from core.people.permissions import deciders_among, is_member, may_decide
from core.records.authors import authors_of, lineage
from core.records.content import brief_of
from storage.queries.visibility import deciders
from storage.rows import AtLeast
from storage.statuses import ApprovalKind, Choice
from storage.tables.approvals import Approval, Revision, Vote
from storage.transaction import Transaction


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Fixed when the approval opens, so that its card stays true. Times are in seconds."""

    roles: tuple[str, ...]
    """Whoever decides needs all of these."""
    quorum: int
    self_approval: bool
    expires: float
    remind: float
    notify: str
    escalate_to: str | None
    escalate_after: float
    only: str | None = None
    """The one person who decides, whatever their roles."""

    def admits(self, person: Person, escalated: bool = False) -> bool:
        return may_decide(person, self.deciders(escalated))

    def among(self, people: list[Person], escalated: bool = False) -> list[Person]:
        return deciders_among(people, self.deciders(escalated))

    def deciders(self, escalated: bool = False) -> str:
        return deciders(self.only, self.roles, self.escalate_to if escalated else None)

    def who(self, escalated: bool = False) -> str:
        if self.only:
            return tr("the person whom it concerns")
        count, roles = len(self.roles), listing(self.roles)
        who = trn(
            "someone with the {roles} role", "someone with the {roles} roles", count, roles=roles
        )
        return tr("{who} or the {role} role", who=who, role=self.escalate_to) if escalated else who


def _for_kind(policies: Policies, kind: ApprovalKind) -> PolicySettings:
    given: dict[str, Json] = {
        name: entry.model_dump(exclude_unset=True) for name, entry in policies.items()
    }
    return PolicySettings.model_construct(**given.get("default", {}) | given.get(kind.value, {}))


def policy_for(ctx: AppContext, kind: ApprovalKind, stricter: Iterable[Policies] = ()) -> Policy:
    """The team's policy for the kind. A crew or a channel can tighten it, and never loosen it."""
    team = _for_kind(ctx.settings.approvals, kind)
    policy = Policy(
        roles=(team.role,),
        quorum=team.quorum,
        self_approval=team.self_approval,
        expires=team.expires.total_seconds(),
        remind=team.remind.total_seconds(),
        notify=team.notify,
        escalate_to=team.escalate_to,
        escalate_after=team.escalate_after.total_seconds(),
    )
    return tightened(policy, kind, stricter)


def tightened(policy: Policy, kind: ApprovalKind, stricter: Iterable[Policies]) -> Policy:
    for policies in stricter:
        policy = _tightened(policy, _for_kind(policies, kind))
    return policy


def is_stricter(policy: Policy, than: Policy) -> bool:
    """In who must approve. Times do not count."""
    return (
        not set(policy.roles) <= set(than.roles)
        or policy.quorum > than.quorum
        or (than.self_approval and not policy.self_approval)
    )


def requirements(policies: Policies, kind: ApprovalKind) -> Policies:
    """What they demand of that kind, to hold for any kind. Who is told, and when, is left out."""
    demands = {"role", "quorum", "self_approval", "expires"}
    given = _for_kind(policies, kind).model_dump(include=demands, exclude_unset=True)
    return {"default": PolicySettings.model_construct(**given)}


def _tightened(policy: Policy, local: PolicySettings) -> Policy:
    given = local.model_fields_set
    if "role" in given and local.role not in policy.roles:
        # The team's escalation role would otherwise be a way round the added one.
        policy = replace(policy, roles=(*policy.roles, local.role), escalate_to=None)
    if "expires" in given:
        policy = replace(policy, expires=min(policy.expires, local.expires.total_seconds()))
    if "remind" in given:
        policy = replace(policy, remind=local.remind.total_seconds())
    return replace(
        policy,
        quorum=max(policy.quorum, local.quorum),
        self_approval=policy.self_approval and local.self_approval,
        notify=local.notify if "notify" in given else policy.notify,
    )


def policy_of(approval: Approval) -> Policy:
    return decode(Policy, approval.policy)


def editors_of(tx: Transaction, approval: Approval, revision: Revision) -> tuple[str, ...]:
    """Who edited this revision, here or in the mission that it was reopened from."""
    if revision.editor:
        return (revision.editor,)
    first = revision.number == 1 and approval.key == DELIVERABLE
    return brief_of(tx, tx.missions.need(approval.mission_id)).editors if first else ()


def barred(ctx: AppContext, tx: Transaction, approval: Approval, revision: Revision) -> set[str]:
    """Those who may not approve this revision because it is their own."""
    if policy_of(approval).self_approval:
        return set()
    return _with_doubles(ctx, tx, approval, authors_of(tx, approval, revision))


def _with_doubles(
    ctx: AppContext, tx: Transaction, approval: Approval, people: Iterable[str]
) -> set[str]:
    """The people, and those as whom one of them could have acted since the work began."""
    rows = directory_of(ctx.settings, tx).rows
    found = {root_of(rows, person) for person in people}
    if not found or not tx.overlaps.first():
        return found
    began = lineage(tx, tx.missions.need(approval.mission_id))[-1].created_at
    overlaps = tx.overlaps.all(until=AtLeast(began))
    pairs = [{root_of(rows, one.person), root_of(rows, one.other)} for one in overlaps]
    while more := {person for pair in pairs if pair & found for person in pair} - found:
        found |= more
    return found


def counted_votes(
    ctx: AppContext, tx: Transaction, approval: Approval, revision: Revision
) -> list[tuple[Vote, Person]]:
    """The approvals of this revision that count at present, one for each person."""
    votes = tx.votes.all(approval_id=approval.id, digest=revision.digest, choice=Choice.APPROVE)
    policy, counted = policy_of(approval), []
    done = barred(ctx, tx, approval, revision) if votes else set()
    for vote in votes:
        person = person_by_id(ctx, tx, vote.person)
        if policy.admits(person, approval.escalated) and person.id not in done:
            counted.append((vote, person))
            done |= _with_doubles(ctx, tx, approval, [person.id])
    return counted


def signers(
    ctx: AppContext, tx: Transaction, approval: Approval, revision: Revision
) -> list[Person]:
    return [person for _, person in counted_votes(ctx, tx, approval, revision)]


def cannot_sign(
    ctx: AppContext, tx: Transaction, approval: Approval, revision: Revision
) -> set[str]:
    """Those whose approval would add nothing: it is their own, or they are counted already."""
    signed = [person.id for person in signers(ctx, tx, approval, revision)]
    return barred(ctx, tx, approval, revision) | _with_doubles(ctx, tx, approval, signed)


def awaited(
    ctx: AppContext, tx: Transaction, approval: Approval, revision: Revision
) -> list[Person]:
    """Those who could still approve this revision."""
    policy, done = policy_of(approval), cannot_sign(ctx, tx, approval, revision)
    people = [person_by_id(ctx, tx, policy.only)] if policy.only else everyone(ctx, tx)
    return [p for p in policy.among(people, approval.escalated) if p.id not in done]


def unmeetable(ctx: AppContext, tx: Transaction, scopes: dict[str, Policies]) -> list[str]:
    """A warning for each policy that can never be met. `scopes` tighten the team's."""
    people = everyone(ctx, tx)
    found: dict[tuple[str, str], str] = {}
    for scope, local in {"": {}, **scopes}.items():
        for kind in ApprovalKind:
            if flaw := flaw_of(policy_for(ctx, kind, [local]), people):
                named = (
                    kind.value if kind.value in {**ctx.settings.approvals, **local} else "default"
                )
                found.setdefault(
                    (named, flaw), f"{scope}approvals.{named} can never be met: {flaw}"
                )
    return list(found.values())


def flaw_of(policy: Policy, people: list[Person]) -> str | None:
    if not policy.expires:
        return "its cards expire at once. Give `expires` a longer time."
    escalates = bool(policy.escalate_to) and policy.escalate_after < policy.expires
    able = {person.id for person in policy.among(people, escalates)}
    own = not policy.self_approval and all(p.id in able for p in people if is_member(p))
    if len(able) - own >= policy.quorum:
        return None
    return (
        f"it needs {policy.quorum} × {policy.who(escalates)}{' besides the requester' * own}, and "
        f"there {'is' if len(able) == 1 else 'are'} {len(able)}. Give the role to more people, or "
        "lower the quorum."
    )


def signed_by(tx: Transaction, approval: Approval) -> list[str]:
    """The names of those whose votes met the quorum."""
    return [name_of(tx, person) for person in approval.signers or ()]
