"""Puts a memory before whoever may approve it."""

from collections.abc import Sequence
from dataclasses import replace

from core.approvals.asking import ask_without_steps
from core.approvals.content import Content
from core.approvals.policy import policy_for
from core.chat.addresses import Thread
from core.desk import Desk
from core.errors import Refusal
from core.memory.items import find_item, visible_scopes
from core.memory.keeping import draft_memory
from core.memory.scopes import of_channel, owner_of, personal
from core.outbox.queue import direct_threads
from core.people.identity import ADMIN, APPROVER, Actor, Person, remember_person, require_member
from storage.statuses import ApprovalKind
from storage.tables.approvals import Approval
from storage.tables.chat import InboxItem
from storage.tables.missions import Mission
from storage.transaction import Transaction


def default_scope(actor: Actor) -> str:
    if actor.direct or actor.thread is None:
        return personal(actor.person.id)
    return of_channel(actor.thread.address.room)


def propose_memory(
    desk: Desk,
    tx: Transaction,
    actor: Actor,
    text: str,
    scope: str = "",
    *,
    replaces: Sequence[str] = (),
    item: InboxItem | None = None,
) -> Approval:
    """With one id in `replaces` it is that memory's next version; with several, their merger."""
    require_member(desk, tx, actor)
    person = remember_person(tx, actor.person)
    old = [find_item(tx, actor, memory_id).row for memory_id in dict.fromkeys(replaces)]
    if len({row.scope for row in old}) > 1:
        raise Refusal("Those memories have different scopes. Merge only those of one scope.")
    scope = old[0].scope if old else scope or default_scope(actor)
    if owner_of(scope) not in (None, person.id):
        raise Refusal("That is someone else's own memory, and only they can add to it.")
    here = (personal(person.id), *visible_scopes(tx, actor))
    if scope not in here and not (actor.direct and person.roles & {APPROVER, ADMIN}):
        raise Refusal("That is another channel's memory. Write this in that channel.")
    content = draft_memory(desk, tx, text, scope, old, None)
    threads, private = [actor.thread] if actor.thread else [], actor.direct
    if owner_of(scope) and not actor.direct:
        threads, private = direct_threads(desk, tx, person, prefer=actor.door), True
    return ask_to_keep(desk, tx, content, person, threads, private=private, item=item)


def ask_to_keep(
    desk: Desk,
    tx: Transaction,
    content: Content,
    requester: Person,
    threads: Sequence[Thread],
    *,
    private: bool,
    item: InboxItem | None = None,
    parent: Mission | None = None,
) -> Approval:
    policy = None
    if owner := owner_of((content.data or {})["scope"]):
        team = policy_for(desk, ApprovalKind.MEMORY)
        policy = replace(team, only=owner, quorum=1, self_approval=True, escalate_to=None)
    return ask_without_steps(
        desk,
        tx,
        ApprovalKind.MEMORY,
        content,
        requester,
        threads,
        private=private,
        policy=policy,
        # Triage is shown recent objectives, and the text may yet be rejected or forgotten.
        objective="Keep a memory",
        item=item,
        parent=parent,
        post_now=bool(threads),
    )
