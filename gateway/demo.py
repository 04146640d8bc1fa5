"""A sample workspace, made by really running it: made-up people and data, and no model."""

import asyncio
from dataclasses import dataclass, replace
from datetime import timedelta

from adapters.local import PLATFORM
from core.approvals.content import current_content, current_revision
from core.approvals.editing import edit_revision
from core.approvals.voting import cast_vote
from core.audit import notice, record_for_gateway
from core.chat.addresses import Address, Thread
from core.desk import Desk
from core.errors import Refusal
from core.memory.proposing import propose_memory
from core.missions.brief import Brief
from core.missions.crew import Crew
from core.missions.starting import create_mission, start_mission
from core.models.contract import Json
from core.people.identity import Actor, person_by_handle, remember_person, require_admin
from core.receipts.issuing import issue_receipt
from core.replay.stage import FixedCrews, FixedModels, own_jobs, settled
from core.replay.tools import StandIns
from core.retention.content import drop_blobs
from core.retention.posts import delete_posts
from core.retention.removing import remove_demo_missions
from core.schedules.clock import halt
from core.schedules.finding import subject_of
from core.schedules.managing import run_now
from core.schedules.proposing import add_schedule
from core.schedules.wishes import Wish
from core.settings import PersonSettings, PolicySettings, ScheduleRules
from core.tools.contract import ToolContext, ToolFailed
from core.yaml_file import load_model
from crews.loader import BUILT_IN
from storage.statuses import ApprovalStatus, Choice, MissionStatus, ScheduleStatus
from storage.tables.record import Fact
from storage.transaction import Transaction

LABEL = "Demo: the people and the data are made up."
_LOADED = "demo_schedule"
# Its memories belong to this chat, so they reach no real mission's prompt.
_CHAT = Thread(Address(PLATFORM, "demo"))
_ASKER, _SIGNER, _ROLE = "demo-dana", "demo-sam", "demo"
_PEOPLE = {
    _ASKER: PersonSettings(name="Dana (demo)", roles=("member",)),
    _SIGNER: PersonSettings(name="Sam (demo)", roles=("member", _ROLE)),
}
_MEMORIES = (
    "Demo: sign replies to customers as the Support Desk.",
    "Demo: ask for a refund to go to the original payment method.",
)
_REFUND = "Demo: Acme charged us twice for order DEMO-4471, €86.40. We need it back by {day}."
_RETURN = "Demo: a customer, robin@example.com, asks if she can return a bike after three weeks."
_BRIEFING = "Demo: a briefing on the deadlines that the team has open."
_POLICY = {
    "id": "P1",
    "file": "demo-returns.md",
    "heading": "Returns",
    "text": "You can return a bike within 30 days if it is undamaged. We refund the full price.",
}


@dataclass(frozen=True)
class Demo:
    missions: tuple[str, ...]
    """The three that crews ran. Each memory was approved in a further one."""
    schedule: str
    memories: int


def demo_is_loaded(desk: Desk, tx: Transaction) -> bool:
    return tx.facts.get(_LOADED) is not None


async def load_demo(desk: Desk, actor: Actor) -> Demo:
    """It works beside a running gateway, and posts nothing to any chat."""
    require_admin(actor, "load the demo")
    async with own_jobs(await asyncio.to_thread(_cast, desk)) as stage:
        schedule = await stage.write(_add_schedule, actor)
        try:
            missions = await _play(stage, actor, schedule)
        except BaseException:
            # The gateway would take over what is left, and run it with the real model.
            await asyncio.shield(desk.write(_remove))
            raise
    return Demo(missions, schedule, len(_MEMORIES))


async def remove_demo(desk: Desk, actor: Actor) -> int:
    """Returns how many missions went. Their receipts' envelopes stay, as links of the chain."""
    require_admin(actor, "remove the demo")
    return await desk.write(_remove)


def _cast(desk: Desk) -> Desk:
    async def answer(name: str, context: ToolContext, arguments: Json) -> Json:
        if name == "knowledge_search":
            return {"note": "", "unreadable": [], "passages": [_POLICY]}
        tool = await desk.tools.get(name) if name in ("deadline_create", "team_state") else None
        if tool is None:
            raise ToolFailed(f"The demo does without {name}.")
        return await tool.run(context, arguments)

    settings = {
        "people": desk.rules.people | _PEOPLE,
        "approvals": {"default": PolicySettings(role=_ROLE, notify="none")},
        "channels": {},
        "schedules": ScheduleRules(per_person=desk.rules.schedules.per_person + 1),
    }
    names = ("life_admin", "support_reply", "briefing")
    crews = {name: load_model(BUILT_IN / f"{name}.yaml", Crew, name) for name in names}
    return replace(
        desk,
        rules=desk.rules.model_copy(update=settings),
        crews=FixedCrews(crews),
        models=FixedModels(),
        tools=StandIns(answer, ()),
    )


async def _play(stage: Desk, actor: Actor, schedule: str) -> tuple[str, ...]:
    async def see_through(mission: str, *, edit: bool = False) -> str:
        await settled(stage, mission)
        await stage.write(_sign, mission, edit)
        await settled(stage, mission)
        ended = await stage.db.read(lambda tx: tx.missions.need(mission))
        if ended.status != MissionStatus.COMPLETED:
            raise Refusal(f"The demo was not loaded, because its {ended.crew} run did not finish.")
        return mission

    for text in _MEMORIES:
        await see_through(await stage.write(_remember, text))
    refund = _REFUND.format(day=stage.db.clock().astimezone(stage.zone).date() + timedelta(7))
    return (
        await see_through(await stage.write(_ask, "life_admin", refund)),
        await see_through(await stage.write(_ask, "support_reply", _RETURN), edit=True),
        await see_through(await stage.write(_run_schedule, actor, schedule)),
    )


def _acting(desk: Desk, tx: Transaction, handle: str) -> Actor:
    person = remember_person(tx, person_by_handle(desk, tx, handle))
    return Actor(person=person, door="demo", user=person.id, thread=_CHAT, direct=False)


def _labelled(tx: Transaction, mission: str) -> str:
    tx.missions.update(mission, demo=True)
    notice(tx, mission, "low", LABEL, on_card=True)
    return mission


def _add_schedule(desk: Desk, tx: Transaction, actor: Actor) -> str:
    """It is the admin's, who can therefore run it. Paused, it spends nothing unasked."""
    if demo_is_loaded(desk, tx):
        raise Refusal("The demo is loaded already. `countersign demo --remove` takes it out.")
    owner = replace(actor, person=person_by_handle(desk, tx, actor.person.handle))
    owner = replace(owner, thread=_CHAT, direct=False)
    wish = Wish(when="every weekday at 7:30", task=_BRIEFING, crew="briefing", zone=desk.zone.key)
    schedule = add_schedule(desk, tx, owner, wish)
    # In the admin's own chat, the briefing would be about real work.
    tx.schedules.update(schedule.id, addresses=[str(_CHAT.address)])
    halt(tx, schedule, ScheduleStatus.PAUSED, "Part of the demo")
    return tx.facts.add(Fact(id=_LOADED, value=schedule.id)).value


def _remember(desk: Desk, tx: Transaction, text: str) -> str:
    mission = _labelled(tx, propose_memory(desk, tx, _acting(desk, tx, _ASKER), text).mission_id)
    # Its first receipt was signed a moment before the label, and is not committed yet.
    if tx.receipts.remove(mission_id=mission):
        issue_receipt(desk, tx, mission)
    return mission


def _ask(desk: Desk, tx: Transaction, crew: str, text: str) -> str:
    brief = Brief(objective=text, request=text, origin=str(_CHAT.address))
    asker = _acting(desk, tx, _ASKER).person
    mission = create_mission(desk, tx, desk.crews.all()[crew], brief, asker, [_CHAT], private=False)
    start_mission(desk, tx, mission)
    return _labelled(tx, mission.id)


def _run_schedule(desk: Desk, tx: Transaction, actor: Actor, schedule: str) -> str:
    return _labelled(tx, run_now(desk, tx, actor, schedule).id)


def _sign(desk: Desk, tx: Transaction, mission: str, edit: bool) -> None:
    signer = _acting(desk, tx, _SIGNER)
    for approval in tx.approvals.all(mission_id=mission, status=ApprovalStatus.PENDING):
        if edit:
            body = current_content(tx, approval).body.replace("Hello,", "Hello Robin,")
            body = body.replace(str(_PEOPLE[_ASKER].name), "The Support Desk")
            edit_revision(desk, tx, signer, current_revision(tx, approval).id, {"body": body})
        revision = current_revision(tx, tx.approvals.need(approval.id))
        cast_vote(desk, tx, signer, revision.id, Choice.APPROVE)


def _remove(desk: Desk, tx: Transaction) -> int:
    loaded = tx.facts.get(_LOADED)
    if loaded is None:
        return 0
    tx.facts.remove(id=_LOADED)
    removed = remove_demo_missions(desk, tx)
    # A run that somebody asked for since is a real mission, and still names its schedule.
    halt(tx, tx.schedules.need(loaded.value), ScheduleStatus.DELETED)
    drop_blobs(tx, delete_posts(tx, tx.outbox.all(subject=subject_of(loaded.value))))
    record_for_gateway(tx, "demo.removed", {"missions": removed})
    return removed
