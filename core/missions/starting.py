"""Makes a mission, and sets it going."""

import secrets
from collections.abc import Sequence
from dataclasses import replace

from core.audit import notice, open_log_with, record, record_blob
from core.channels import channel_settings, current_address
from core.chat.addresses import Address, Thread
from core.chat.cards import Button, Card, Fields
from core.codec import encode
from core.desk import Desk
from core.errors import Refusal
from core.ids import short_id
from core.memory.guidance import choose_guidance
from core.missions.brief import Brief, crew_of
from core.missions.crew import Crew
from core.missions.progress import begin_progress
from core.missions.threads import may_steer
from core.outbox.queue import post, settle_cards
from core.people.identity import Actor, Person, remember_person
from core.screening import screen
from core.search.indexing import index_mission, is_lesson
from core.wording import listing
from storage.statuses import JobKind, MissionStatus
from storage.tables.chat import InboxItem
from storage.tables.missions import Destination, Mission
from storage.transaction import Transaction

PRIORITIES = ("high", "normal", "low")


def crews_for(desk: Desk, tx: Transaction, address: Address | None) -> dict[str, Crew]:
    listed = channel_settings(desk, tx, address).crews
    return {n: crew for n, crew in desk.crews.all().items() if listed is None or n in listed}


def find_crew(desk: Desk, tx: Transaction, name: str, address: Address | None) -> Crew:
    crews = crews_for(desk, tx, address)
    for known, crew in crews.items():
        if known.lower() == name.lower():
            return crew
    if problem := desk.crews.problems().get(name):
        raise Refusal(f"The crew {name} is switched off until its file is corrected. {problem}")
    where = " here" if name.lower() in desk.crews.all() else ""
    raise Refusal(f"There is no crew named {name}{where}. Use {listing(crews, 'or')}.")


def create_mission(
    desk: Desk,
    tx: Transaction,
    crew: Crew | str,
    brief: Brief,
    requester: Person,
    threads: Sequence[Thread],
    *,
    private: bool,
    priority: str = "normal",
    item: InboxItem | None = None,
    parent: Mission | None = None,
    relation: str | None = None,
    schedule: str | None = None,
) -> Mission:
    """It stays a draft until `start_mission`. A name for `crew` makes a mission without steps."""
    while tx.missions.get(mission_id := short_id()):
        pass
    stored_crew = None if isinstance(crew, str) else crew.model_dump_json(exclude_unset=True)
    mission = tx.missions.add(
        Mission(
            id=mission_id,
            crew=crew if isinstance(crew, str) else crew.name,
            crew_file=tx.store(stored_crew) if stored_crew else None,
            brief=tx.store(encode(brief)),
            priority=priority,
            status=MissionStatus.DRAFT,
            requester=remember_person(tx, requester).id,
            private=private,
            inbox_id=item.id if item else None,
            parent=parent.id if parent else None,
            relation=relation,
            schedule=schedule,
            receipt_token=secrets.token_urlsafe(16),
            created_at=tx.now,
        )
    )
    _add_destinations(desk, tx, mission, threads, item.link if item else "")
    if item:
        open_log_with(tx, mission.id, item.id)
    details = {"crew": mission.crew, "requester": requester.id, "name": requester.name}
    details |= {"parent": parent.id, "relation": str(relation)} if parent else {}
    record(tx, mission.id, "mission.created", details, seen=True)
    record_blob(tx, mission.id, "mission.brief", mission.brief)
    index_mission(tx, mission)
    if mission.crew_file:
        record_blob(tx, mission.id, "mission.crew", mission.crew_file)
    for source in filter(None, [mission.parent, mission.inbox_id]):
        inherit_files(tx, mission, source, attached=True)
    for found in {found for quote in brief.quotes for found in screen(quote.text)}:
        notice(tx, mission.id, "high", f"Quoted text holds {found}.", on_card=True)
    return mission


def _add_destinations(
    desk: Desk, tx: Transaction, mission: Mission, threads: Sequence[Thread], link: str
) -> None:
    targets = {current_address(tx, thread.address): thread.root for thread in threads}
    copies = {channel_settings(desk, tx, address).approvals_to for address in targets}
    if mission.private and is_lesson(mission):
        # A personal memory is its owner's to decide, and nobody else's to read.
        copies = set()
    extra = {current_address(tx, Address.parse(copy)): "" for copy in copies if copy}
    for address, root in (targets | extra | targets).items():
        tx.destinations.add(
            Destination(
                mission_id=mission.id,
                address=str(address),
                room=address.room,
                root=root,
                link=link if address in targets else "",
                cards_only=address not in targets,
            )
        )


def inherit_files(tx: Transaction, mission: Mission, source: str, *, attached: bool) -> None:
    for file in tx.files.all(log=source, attached=attached):
        if not tx.files.first(log=mission.id, name=file.name):
            tx.files.add(replace(file, id=0, log=mission.id))
            if source != mission.inbox_id:
                record_blob(tx, mission.id, "file.content", file.blob, seen=attached)


def start_mission(desk: Desk, tx: Transaction, mission: Mission) -> None:
    tx.missions.update(mission.id, status=MissionStatus.RUNNING)
    request = f" for request {mission.inbox_id}" if mission.inbox_id else ""
    tx.tell(mission.id, f"Started {mission.crew}{request}.")
    if crew := crew_of(tx, mission):
        choose_guidance(desk, tx, mission, crew)
        first = next((step for step in crew.steps if not step.when), crew.steps[0])
        begin_progress(desk, tx, mission, f"{first.title or 'Working on it'}…")
    rank = 1 + PRIORITIES.index(mission.priority)
    tx.enqueue(JobKind.RUN_MISSION, mission.id, person=mission.requester, rank=rank)


def propose_mission(
    desk: Desk, tx: Transaction, mission: Mission, brief: Brief, to: Thread
) -> None:
    card = Card(
        title="Start this?",
        blocks=(
            Fields(
                (("Crew", mission.crew), ("Task", brief.objective), ("Priority", mission.priority))
            ),
        ),
        footer=(("Nothing has started yet.",), (f"Mission {mission.id}",)),
        buttons=(
            Button(f"start:{mission.id}", "Start", "primary"),
            Button(f"stop:{mission.id}", "Cancel"),
        ),
    )
    post(desk, tx, to, card, subject=f"proposal:{mission.id}", mission=mission.id)


def steered_mission(tx: Transaction, actor: Actor, mission_id: str, verb: str) -> Mission:
    """The mission, if the actor may do that to it."""
    mission = tx.missions.get(mission_id)
    if mission is None:
        raise Refusal(f"There is no mission {mission_id}.")
    if not may_steer(tx, actor.person, mission):
        raise Refusal(f"Only the requester or an approver can {verb} this mission.")
    if mission.erased_at:
        raise Refusal(f"Mission {mission.id} has ended, and its content was erased. Ask afresh.")
    return mission


def confirm_mission(desk: Desk, tx: Transaction, actor: Actor, mission_id: str) -> None:
    mission = steered_mission(tx, actor, mission_id, "start")
    if mission.status != MissionStatus.DRAFT:
        raise Refusal("This mission was started or cancelled already.")
    details = {"person": actor.person.id, "name": actor.person.name, "door": actor.door}
    record(tx, mission.id, "mission.confirmed", details, seen=True)
    settle_cards(desk, tx, f"proposal:{mission.id}", f"Started by {actor.person.name}")
    start_mission(desk, tx, mission)
