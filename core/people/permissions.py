"""Who may see and do what. Every door asks here, and nothing else tests a role.

`storage.queries.visibility` holds the same rules as SQL, for lists.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import TYPE_CHECKING

from core.base.errors import Missing, Refusal
from core.base.i18n import tr
from core.contracts.addresses import EMAIL, Address, Thread
from core.contracts.channels import channel_settings, is_one_thread, names_of_room
from core.people.identity import ADMIN, APPROVER, MEMBER, Actor, Person, Scope, everyone
from storage.queries.visibility import ChatView, Viewer, is_decider
from storage.tables.approvals import Approval
from storage.tables.chat import InboxItem
from storage.tables.jobs import Goal, Schedule
from storage.tables.missions import CHILD, Mission
from storage.tables.record import Event
from storage.transaction import Transaction

if TYPE_CHECKING:
    from core.contracts.context import AppContext

_ON_THE_CARD = (
    *("approval.", "vote.", "dispatch.", "budget.", "risk.", "memory.kept", "skill.kept"),
    *("mission.created", "mission.confirmed", "mission.stopped", "mission.retry", "mission.reopen"),
    *("request.external", "documents.changed"),
)
_OF_THE_RESULT = ("deliverable.", "mission.ended")


class Level(IntEnum):
    """How much of a mission someone may see. Each includes those before it."""

    NONE = 0
    CARD = 1
    """What was put up for a decision, the decisions and the proofs."""
    TASK = 2
    """The request with its files, the notes on its drafts, and the result."""
    RECORD = 3
    """Prompts, tool results and memories too, which may quote other work of the same chat."""


@dataclass(frozen=True)
class Audience:
    """Who will read an answer."""

    alone: Person | None = None
    """Set when nobody else reads along."""
    chats: tuple[Address, ...] = ()
    """Otherwise, the shared chats."""


def has_access(person: Person) -> bool:
    return bool(person.roles)


def has_any_role(person: Person, roles: Iterable[str]) -> bool:
    return not person.roles.isdisjoint(roles)


def is_member(person: Person) -> bool:
    return MEMBER in person.roles


def is_admin(person: Person) -> bool:
    return ADMIN in person.roles


def oversees(person: Person) -> bool:
    """They may see what happens in every shared chat."""
    return has_any_role(person, (APPROVER, ADMIN))


def admins(ctx: AppContext, tx: Transaction) -> list[Person]:
    return list(filter(is_admin, everyone(ctx, tx)))


def may_ask(ctx: AppContext, tx: Transaction, person: Person, thread: Thread | None) -> bool:
    if is_member(person):
        return True
    if thread is None or channel_settings(ctx, tx, thread.address).members != "everyone":
        return False
    return not tx.accounts.count(id=person.accounts, is_guest=True)


def require_member(ctx: AppContext, tx: Transaction, actor: Actor) -> None:
    if not may_ask(ctx, tx, actor.person, actor.thread):
        raise Refusal(
            tr("Only someone with the member role can ask for work. An admin can grant it.")
        )


def confirms_by_link(ctx: AppContext, actor: Actor) -> bool:
    """Their message may be forged, so a change waits until they open a link that we send them."""
    platform = actor.thread and ctx.settings.platforms[actor.thread.address.platform]
    return bool(platform and platform.links_buttons) and Scope.MANAGE not in actor.scopes


def require_scope(actor: Actor, scope: Scope) -> None:
    if scope not in actor.scopes and not actor.token and actor.thread:
        if actor.thread.address.platform != EMAIL:
            raise Refusal(tr("A text cannot do that, because its sender can be forged."))
        raise Refusal(
            tr("Nothing is decided or changed by mail. Do it in your direct chat with me.")
        )
    if scope not in actor.scopes:
        raise Refusal(
            tr(
                "The token {token} may not {scope}. That needs one made with `countersign tokens "
                "create NAME --scope {scope}`.",
                token=actor.token,
                scope=scope,
            )
        )


def require_admin(actor: Actor, act: str) -> None:
    if not is_admin(actor.person):
        raise Refusal(tr("Only an admin can {act}.", act=act))


def may_decide(person: Person, deciders: str) -> bool:
    """`deciders` is an approval's column of that name."""
    return is_decider(person.id, person.roles, deciders)


def deciders_among(people: list[Person], deciders: str) -> list[Person]:
    """A large team has few sets of roles, so each is tested once."""
    if deciders.startswith("="):
        return [person for person in people if may_decide(person, deciders)]
    able = {roles for roles in {p.roles for p in people} if is_decider("", roles, deciders)}
    return [person for person in people if person.roles in able]


def _decides_on(tx: Transaction, person: Person, mission: Mission) -> bool:
    return any(may_decide(person, one.deciders) for one in tx.approvals.all(mission_id=mission.id))


def level_of(tx: Transaction, person: Person, mission: Mission) -> Level:
    """In a place that only this person sees. We cannot tell who is in which channel."""
    own = person.id == mission.requester
    if own or is_admin(person) or (oversees(person) and not mission.private):
        return Level.RECORD
    return Level.TASK if _decides_on(tx, person, mission) else Level.NONE


def is_private_thread(ctx: AppContext, tx: Transaction, address: Address) -> bool:
    """A thread with an address of its own counts as one, until the platform says otherwise."""
    names = (address.room, str(address))
    return is_one_thread(ctx, address) and not tx.public_threads.count(id=names)


def readers_of(ctx: AppContext, tx: Transaction, address: Address) -> Address:
    """The widest chat in which what is said there may be repeated."""
    private = is_private_thread(ctx, tx, address)
    return address if private else Address(address.platform, address.chat)


def reads_along(ctx: AppContext, tx: Transaction, thread: Thread, place: Address) -> bool:
    """Whoever reads the thread may see what goes to that place."""
    readers = readers_of(ctx, tx, place)
    return readers.room == thread.address.room and readers.topic in ("", thread.root)


def view_from(tx: Transaction, chat: Address) -> ChatView:
    """Its readers see their room's work, and of private threads only their own."""
    return ChatView(address=str(chat), rooms=names_of_room(tx, chat.room))


def level_in(tx: Transaction, chat: Address, mission: Mission) -> Level:
    """For whoever reads that chat."""
    # A delegated task's thread gets only its cards, but is its parent's all the same.
    top = mission.parent if mission.relation == CHILD else mission.id
    view = view_from(tx, chat)
    in_room = tx.destinations.all(mission_id=top, room=view.rooms)
    places = [place for place in in_room if not place.private or place.address == view.address]
    if any(not place.cards_only for place in places):
        return Level.TASK if mission.private else Level.RECORD
    return Level.CARD if places and tx.approvals.count(mission_id=mission.id) else Level.NONE


def level_for(tx: Transaction, actor: Actor, mission: Mission) -> Level:
    here = level_in(tx, actor.thread.address, mission) if actor.thread else Level.NONE
    return max(here, level_of(tx, actor.person, mission)) if actor.direct else here


def level_for_other_work(tx: Transaction, audience: Audience, mission: Mission) -> Level:
    """What a search or another mission may draw on. Of someone else's direct chat, only cards."""
    if (person := audience.alone) is None:
        return min((level_in(tx, chat, mission) for chat in audience.chats), default=Level.NONE)
    anothers = mission.private and mission.requester != person.id
    return min(level_of(tx, person, mission), Level.CARD if anothers else Level.RECORD)


def may_see(tx: Transaction, person: Person, mission: Mission) -> bool:
    return level_of(tx, person, mission) >= Level.TASK


def readable_events(tx: Transaction, mission: Mission, level: Level) -> Callable[[Event], bool]:
    """Whose content may be read. A receipt's link gives `Level.CARD`.

    That includes the result, unless a chat that got only the cards can ask for the link.
    """
    if level == Level.RECORD:
        return lambda event: True
    if level == Level.TASK:
        # The thread's history is read along with a request, but is no part of it.
        return lambda event: event.seen and event.kind != "request.thread_read"
    copies = tx.destinations.count(mission_id=mission.id, cards_only=True)
    shared = copies and tx.approvals.count(mission_id=mission.id)
    kinds = _ON_THE_CARD if shared else (*_ON_THE_CARD, *_OF_THE_RESULT)
    return lambda event: level == Level.CARD and event.seen and event.kind.startswith(kinds)


def find_mission(tx: Transaction, actor: Actor, typed: str, needed: Level = Level.CARD) -> Mission:
    """One that they may not see is refused like one that does not exist."""
    mission = tx.missions.get(typed.strip().lower())
    level = level_for(tx, actor, mission) if mission else Level.NONE
    if mission is None or level == Level.NONE:
        if actor.thread:
            raise Missing(
                tr("I know of no request {name} here. Ask in the chat where it ran.", name=typed)
            )
        raise Missing(
            tr("There is no mission {name}. `countersign missions list` shows them.", name=typed)
        )
    if level < needed:
        raise Refusal(
            tr("The whole record of {id} is for its requester and admins.", id=mission.id)
        )
    return mission


def may_control(tx: Transaction, person: Person, mission: Mission) -> bool:
    """Stop it, revise it or start it again."""
    return person.id == mission.requester or oversees(person) or _decides_on(tx, person, mission)


_NOT_THEIRS = {
    "start": tr("Only the requester or an approver can start this."),
    "stop": tr("Only the requester or an approver can stop this."),
    "change": tr("Only the requester or an approver can change this."),
    "revise": tr("Only the requester or an approver can revise this."),
    "retry": tr("Only the requester or an approver can retry this."),
    "reopen": tr("Only the requester or an approver can reopen this."),
}


def mission_to_control(tx: Transaction, actor: Actor, mission_id: str, verb: str) -> Mission:
    """The mission, if the actor may do that to it."""
    mission = tx.missions.get(mission_id)
    if mission is None:
        raise Refusal(tr("There is no mission {id}.", id=mission_id))
    if not may_control(tx, actor.person, mission):
        raise Refusal(_NOT_THEIRS.get(verb, tr("Only the requester or an approver can do that.")))
    if mission.erased_at:
        raise Refusal(tr("This has ended, and its content was erased. Ask afresh."))
    return mission


def may_see_request(person: Person, item: InboxItem) -> bool:
    """Whoever sees a request may also have it read again."""
    return person.id == item.person or is_admin(person) or (oversees(person) and not item.direct)


def may_manage_goal(person: Person, goal: Goal) -> bool:
    return person.id == goal.owner or is_admin(person) or (oversees(person) and not goal.private)


def may_manage_schedule(person: Person, schedule: Schedule) -> bool:
    return person.id == schedule.owner or is_admin(person)


def may_see_standing(tx: Transaction, actor: Actor, mission: Mission) -> bool:
    """`mission` is the one in which the standing approval was given. Its card says it all."""
    return level_for(tx, actor, mission) >= Level.CARD


def may_revoke_standing(tx: Transaction, person: Person, mission: Mission) -> bool:
    """It only takes a right away, so one person is enough, whatever the quorum was."""
    return may_control(tx, person, mission)


def viewer_of(person: Person) -> Viewer:
    """For lists of what the person may see at `Level.TASK`."""
    return Viewer(
        person=person.id,
        roles=person.roles,
        sees_all=is_admin(person),
        sees_shared=oversees(person),
    )


def viewers_key(mission: Mission, approvals: list[Approval]) -> str:
    """Who besides its requester may see the mission, as the trust ledger stores it."""
    roles: set[tuple[str, ...]] = set() if mission.private else {(APPROVER,)}
    people = {one.deciders[1:] for one in approvals if one.deciders.startswith("=")}
    for needed, called_in in (json.loads(a.deciders) for a in approvals if a.deciders[0] != "="):
        roles |= {tuple(needed), (called_in,)} if called_in else {tuple(needed)}
    return json.dumps([sorted(roles), sorted(people)], separators=(",", ":"))


@lru_cache(maxsize=1024)
def is_among_viewers(key: str, person: Person) -> bool:
    roles, people = json.loads(key)
    return is_admin(person) or person.id in people or any(map(person.roles.issuperset, roles))
