"""An approval of something that no crew wrote. It gets a mission, so that it gets a receipt."""

from collections.abc import Sequence

from core.approvals.content import DELIVERABLE, Ask, Content
from core.approvals.opening import open_approval
from core.approvals.policy import Policy
from core.chat.addresses import Thread
from core.desk import Desk
from core.missions.brief import Brief
from core.missions.ending import begin_waiting
from core.missions.starting import create_mission
from core.people.identity import Person
from core.wording import excerpt
from storage.statuses import ApprovalKind
from storage.tables.approvals import Approval
from storage.tables.chat import InboxItem
from storage.tables.missions import Mission
from storage.transaction import Transaction


def ask_without_steps(
    desk: Desk,
    tx: Transaction,
    kind: ApprovalKind,
    content: Content,
    requester: Person,
    threads: Sequence[Thread],
    *,
    private: bool,
    policy: Policy | None = None,
    objective: str = "",
    item: InboxItem | None = None,
    parent: Mission | None = None,
    post_now: bool = True,
) -> Approval:
    """On approval, the kind's entry in `APPLY` gets the content. An edit keeps `content.data`.

    `policy` replaces the team's, for what one person decides alone. Without `post_now`, the
    gateway posts the cards, because only it knows which chats are on and who is on their lists.
    """
    brief = Brief(
        objective=objective or excerpt(content.title or content.body, 200),
        request="",
        origin=str(threads[0].address) if threads else "",
    )
    mission = create_mission(
        desk,
        tx,
        kind.lower(),
        brief,
        requester,
        threads,
        private=private,
        item=item,
        parent=parent,
        relation="proposal" if parent else None,
    )
    ask = Ask(key=DELIVERABLE, kind=kind, content=content)
    approval = open_approval(desk, tx, mission, ask, policy, post_now=post_now)
    begin_waiting(desk, tx, mission.id, "Waiting for a decision.")
    return approval
