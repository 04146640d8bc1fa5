"""A program has no card to tap, so it names the exact content that it means."""

from core.errors import Refusal
from core.external.answers import find_approval
from core.people.identity import Actor
from core.programs.refusals import Missing
from storage.tables.approvals import Revision
from storage.transaction import Transaction


def numbered_revision(tx: Transaction, actor: Actor, approval_id: str, number: int) -> Revision:
    approval = find_approval(tx, actor, approval_id)
    revision = tx.revisions.first(approval_id=approval.id, number=number)
    if revision is None:
        raise Missing(f"There is no revision {number}. The newest is {approval.revision}.")
    return revision


def named_revision(
    tx: Transaction, actor: Actor, approval_id: str, number: int, digest: str
) -> Revision:
    approval = find_approval(tx, actor, approval_id)
    revision = tx.revisions.first(approval_id=approval.id, number=number, digest=digest)
    if revision is None or revision.number != approval.revision:
        raise Refusal(
            f"That is not the number and digest of the newest revision, {approval.revision}, so "
            "nothing has changed. Read that revision, then decide on it."
        )
    return revision
