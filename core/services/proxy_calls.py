"""Another program calls a tool of an MCP server, and comes back until it has the result.

A call is a mission. An idempotency key made of the caller, the tool and the arguments leads to it
until its result has been handed over.
"""

import asyncio
import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from fnmatch import fnmatchcase

from core.base.audit import notice, record
from core.base.codec import Json
from core.base.errors import BadRequest, Forbidden, Missing, refused_as
from core.base.i18n import tr
from core.base.masking import was_masked
from core.base.wording import excerpt
from core.contracts.addresses import Address, Thread
from core.contracts.channels import top_of
from core.contracts.context import AppContext
from core.contracts.server_tools import Progress, ServerTool
from core.engine.proxied import PROGRESS, STEP
from core.missions.ending import stop_mission
from core.missions.start import create_mission, start_mission
from core.outbox.queue import direct_threads
from core.people.identity import Actor, Person, Scope
from core.people.permissions import require_member, require_scope
from core.records.content import Brief
from core.schedules.lookup import reachable
from core.services.tasks import usable_address
from core.services.tool_call import crew_of_one_call
from storage.rows import Above, Below
from storage.statuses import LIVE, MissionStatus
from storage.tables.approvals import IdempotencyKey
from storage.tables.missions import AGAIN, Mission
from storage.transaction import Erased, Transaction

LONGEST_ARGUMENTS = 200_000
PATIENCE = 45
"""Seconds. Most clients give up on a call after 60."""
_HEARTBEAT = 5
_KEY_MARK = "proxy"
_KEY_LIFE = timedelta(days=365)
# An allowed call is often a reading, which would mislead if it were handed over much later.
_KEPT_IF_ALLOWED, _KEPT_IF_DECIDED = timedelta(minutes=5), timedelta(days=7)


@dataclass(frozen=True, kw_only=True)
class Caller:
    actor: Actor
    to: str | None
    """The chat for its cards. None is its person's direct chat."""
    client: str = ""
    """What the program calls itself."""

    @property
    def id(self) -> str:
        """Without a token, nothing else tells two programs of the terminal's person apart."""
        local = () if self.actor.token else (self.client, self.to)
        return _digest(*self.actor.caller, *local)


@dataclass(frozen=True, kw_only=True)
class ProxiedCall:
    caller: Caller
    tool: str
    arguments: Json
    """Masked."""
    lost_a_secret: bool
    key: str
    output_schema: Json


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


async def offered_tools(ctx: AppContext) -> list[ServerTool]:
    tools = (await ctx.services.tools.all()).values()
    denied = [r.tool for r in ctx.services.tool_rules.rules if r.then == "deny" and not r.when]
    return [
        tool
        for tool in tools
        if isinstance(tool, ServerTool) and not tool.unavailable
        if not any(fnmatchcase(tool.name, pattern) for pattern in denied)
    ]


def chat_for(ctx: AppContext, tx: Transaction, caller: Caller) -> Thread:
    """Raises `Refusal` if the caller may not ask, or not there."""
    with refused_as(Forbidden):
        require_scope(caller.actor, Scope.ASK)
        require_member(ctx, tx, caller.actor)
    if caller.to is None:
        return direct_threads(ctx, tx, caller.actor.person)[0]
    return top_of(ctx, usable_address(ctx, tx, caller.actor, caller.to))


async def checked_call(ctx: AppContext, caller: Caller, name: str, arguments: Json) -> ProxiedCall:
    """Whether the arguments fit the tool is for the gate to say."""
    tool = await ctx.services.tools.get(name) if name.isidentifier() and len(name) <= 64 else None
    if not (isinstance(tool, ServerTool) or (tool and tool.unavailable and "__" in name)):
        raise Missing(f"There is no tool named {excerpt(name)}. List the tools for their names.")
    try:
        size = len(json.dumps(arguments, ensure_ascii=False, allow_nan=False))
    except ValueError as error:
        raise BadRequest("The arguments hold NaN or an infinity. Send real numbers.") from error
    if size > LONGEST_ARGUMENTS:
        raise BadRequest(
            f"The arguments have {size:,} characters. Keep them to {LONGEST_ARGUMENTS:,}."
        )
    masked = ctx.services.masker.mask_json(arguments)
    return ProxiedCall(
        caller=caller,
        tool=name,
        arguments=masked,
        lost_a_secret=masked != arguments,
        key=_digest(caller.id, name, masked),
        output_schema=tool.listing.get("outputSchema", {}) if isinstance(tool, ServerTool) else {},
    )


def start_or_join(ctx: AppContext, tx: Transaction, call: ProxiedCall, *, here: bool = True) -> str:
    """The mission's id. Unless `here`, a process that runs its own jobs leaves it to a gateway."""
    chat = chat_for(ctx, tx, call.caller)
    tx.idempotency_keys.remove(expires_at=Below(tx.now))
    if earlier := tx.idempotency_keys.get(call.key):
        if _is_of_use(tx, latest(tx, earlier.subject)):
            return earlier.subject
        tx.idempotency_keys.remove(id=call.key)
    mission = _create(ctx, tx, call, chat)
    tx.idempotency_keys.add(
        IdempotencyKey(
            id=call.key, fingerprint=_KEY_MARK, subject=mission.id, expires_at=tx.now + _KEY_LIFE
        )
    )
    if not here:
        tx.holder = None
    start_mission(ctx, tx, mission)
    return mission.id


def _is_of_use(tx: Transaction, mission: Mission) -> bool:
    if mission.ended_at is None:
        return True
    kept = _KEPT_IF_DECIDED if tx.approvals.count(mission_id=mission.id) else _KEPT_IF_ALLOWED
    return not mission.erased_at and tx.now < mission.ended_at + kept


def _create(ctx: AppContext, tx: Transaction, call: ProxiedCall, chat: Thread) -> Mission:
    caller, actor = call.caller, call.caller.actor
    # A program's words vouch for no URL, so the request stays empty.
    brief = Brief(
        objective=f"Call {call.tool}",
        request="",
        origin=str(chat.address),
        label=_who_asks(ctx, caller),
        arguments=call.arguments,
    )
    # Nobody else can read a direct chat, so the approvers must get cards of their own.
    private = caller.to is None or _is_direct(tx, actor.person, chat.address)
    crew = crew_of_one_call(STEP, call.tool)
    mission = create_mission(ctx, tx, crew, brief, actor.person, [chat], private=private)
    tx.destinations.change({"cards_only": True}, mission_id=mission.id)
    details = {"door": actor.door, "token": actor.token, "caller": caller.id}
    record(tx, mission.id, "request.external", details, seen=True)
    if call.lost_a_secret:
        notice(tx, mission.id, "low", was_masked(tr("The request")), on_card=True)
    return mission


def _is_direct(tx: Transaction, person: Person, address: Address) -> bool:
    user = person.user_on(address.platform)
    return user is not None and address == reachable(tx, person, Address(address.platform, user))


def _who_asks(ctx: AppContext, caller: Caller) -> str:
    name, token = excerpt(ctx.services.masker.mask(caller.client), 60), caller.actor.token
    if name and token:
        words = tr("A program that calls itself “{name}” asks, with the API token {token}.")
        return words.format(name=name, token=token)
    if token:
        return tr("A program asks, with the API token {token}.", token=token)
    return tr("A program that calls itself “{name}” asks, with no API token.", name=name or "MCP")


def latest(tx: Transaction, mission_id: str) -> Mission:
    """Reopen and Retry go on in a linked mission."""
    while again := tx.missions.first(parent=mission_id, relation=AGAIN):
        mission_id = again.id
    return tx.missions.need(mission_id)


def own_call(tx: Transaction, caller: Caller, mission_id: str) -> Mission:
    asked = mission_id.isalnum() and tx.events.first(log=mission_id, kind="request.external")
    with suppress(Erased):
        if asked and tx.load_json(asked.blob).get("caller") == caller.id:
            return latest(tx, mission_id)
    raise Missing("You have no call with that id. Call the tool again.")


def withdraw_call(ctx: AppContext, tx: Transaction, caller: Caller, mission_id: str) -> None:
    mission = own_call(tx, caller, mission_id)
    if mission.status in LIVE:
        stop_mission(ctx, tx, caller.actor, mission.id)
        release(tx, mission_id)


def release(tx: Transaction, mission_id: str, key: str | None = None) -> bool:
    """From now on the same call is a new one. False if that was so already.

    Without the `key`, this reads through all keys.
    """
    known = {"id": key} if key else {}
    return bool(tx.idempotency_keys.remove(subject=mission_id, fingerprint=_KEY_MARK, **known))


async def await_call(
    ctx: AppContext, mission_id: str, hold: float, stop: asyncio.Event, report: Progress | None
) -> bool:
    """True once it has ended, and never after `stop`.

    It is given `hold` seconds for a decision, and longer to run.
    """
    clock = asyncio.get_running_loop().time
    began, seen, beats = clock(), -1, 0
    # Progress must keep rising, so the server's figures go on from those sent while it waited.
    offset, highest = 0.0, -1.0

    def look(tx: Transaction) -> tuple[MissionStatus, list[tuple[int, Json]]]:
        mission = latest(tx, mission_id)
        news = {"log": mission.id, "kind": PROGRESS, "seq": Above(seen)}
        events = tx.events.all("seq", None, **news) if report and not mission.erased_at else []
        return mission.status, [(event.seq, tx.load_json(event.blob)) for event in events]

    async def wake_on_stop(changed: asyncio.Event) -> None:
        await stop.wait()
        changed.set()

    with ctx.db.watching("missions", *(["events"] if report else [])) as changed:
        waking = asyncio.create_task(wake_on_stop(changed))
        try:
            while True:
                changed.clear()
                status, reports = await ctx.db.read(look)
                for seq, one in reports:
                    seen = seq
                    if report and offset + one["progress"] > highest:
                        highest, total = offset + one["progress"], one["total"]
                        await report(highest, total and offset + total, one["message"])
                undecided, waited = status == MissionStatus.WAITING_APPROVAL, clock() - began
                left = (hold if undecided else max(hold, PATIENCE)) - waited
                if status not in LIVE or left <= 0 or stop.is_set():
                    return status not in LIVE and not stop.is_set()
                if report and undecided and waited >= beats * _HEARTBEAT:
                    beats, highest = beats + 1, highest + 1
                    offset = highest + 1
                    await report(highest, None, "Waiting for the team's decision.")
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(left, _HEARTBEAT)):
                        await changed.wait()
        finally:
            waking.cancel()
