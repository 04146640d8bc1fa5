"""An event from outside starts a trigger's crew, once, and with nobody's rights."""

import asyncio
from dataclasses import dataclass
from enum import StrEnum, auto

from core.base.audit import note_omission, record, record_blob
from core.base.codec import encode
from core.base.errors import Refusal
from core.base.i18n import tr
from core.base.omissions import Omission, cut
from core.base.wording import excerpt, sentence
from core.contracts.addresses import Address
from core.contracts.cards import say
from core.contracts.channels import current_address, top_of
from core.contracts.context import AppContext
from core.contracts.events import Quote
from core.contracts.triggers import Trigger
from core.engine.templates import BadTemplate
from core.inbox.limits import outsider_may_start
from core.missions.start import create_mission, find_crew, start_mission
from core.outbox.admins import report_to_admins
from core.people.outsiders import service_identity
from core.records.content import Brief
from core.records.threads import MessageBody
from core.services.idempotency import KeyedRequest, once
from core.services.trigger_events import Event, is_wanted, payload_text
from storage.transaction import Transaction


class Outcome(StrEnum):
    STARTED = auto()
    REPEATED = auto()
    IGNORED = auto()
    WHEN_FAILED = auto()
    OVER_LIMIT = auto()
    MISCONFIGURED = auto()


@dataclass(frozen=True)
class Fired:
    outcome: Outcome
    mission: str | None = None


class _OverLimit(Exception):
    pass


async def fire_trigger(ctx: AppContext, name: str, trigger: Trigger, event: Event) -> Fired:
    """Raises `BadRequest`. Only an event that started work counts as seen."""
    if event.is_ping or _could_loop(ctx, event):
        return Fired(Outcome.IGNORED)
    try:
        if not await asyncio.to_thread(is_wanted, trigger, event.payload):
            return Fired(Outcome.IGNORED)
    except BadTemplate as error:
        await ctx.write(_report_failed_when, name, str(error))
        return Fired(Outcome.WHEN_FAILED)
    text = await asyncio.to_thread(payload_text, ctx.services.masker, event.payload)
    return await ctx.write_about(name, _start_once, name, trigger, event.key, text)


def _could_loop(ctx: AppContext, event: Event) -> bool:
    """Our result would start the next run. Our reactions and uploads name only our user."""
    slack = ctx.live.connected.get("slack")
    if slack and event.author and slack.is_own_user(event.author):
        return True
    return event.by_bot and f"slack:{event.author}" not in ctx.settings.bots.allow


def _start_once(
    ctx: AppContext, tx: Transaction, name: str, trigger: Trigger, key: str, text: str
) -> Fired:
    # GitHub signs no time, so a copy of its request stays good for ever.
    keyed = KeyedRequest(caller=(f"triggers.{name}",), key=key, request=b"", kept_for=None)
    try:
        mission, repeated = once(tx, keyed, lambda: _start(ctx, tx, name, trigger, text))
    except _OverLimit:
        _report_limit(ctx, tx, name)
        return Fired(Outcome.OVER_LIMIT)
    except Refusal as refusal:
        _report_misconfigured(ctx, tx, name, str(refusal))
        return Fired(Outcome.MISCONFIGURED)
    return Fired(Outcome.REPEATED if repeated else Outcome.STARTED, mission)


def _start(ctx: AppContext, tx: Transaction, name: str, trigger: Trigger, text: str) -> str:
    chat = current_address(tx, Address.parse(trigger.to))
    crew = find_crew(ctx, tx, trigger.crew, chat)
    identity = service_identity(ctx, tx, f"triggers.{name}", f"{name} (webhook)")
    if not outsider_may_start(ctx, tx, identity.id):
        raise _OverLimit
    most, task = ctx.settings.limits.message_characters, ctx.services.masker.mask(trigger.task)
    quote = Quote(f"the payload of the webhook {name}, written by outsiders", cut(text, most))
    brief = Brief(
        objective=task,
        request=task,
        quotes=(quote,),
        unvouched=(quote.source,),
        origin=str(chat),
        label=tr("Started from outside, by the webhook {name}.", name=name),
    )
    mission = create_mission(ctx, tx, crew, brief, identity, [top_of(ctx, chat)], private=False)
    said = tx.store(encode(MessageBody(text=task, quotes=(quote,))))
    record_blob(tx, mission.id, "request.received", said, seen=True)
    details = {"door": "trigger", "trigger": name, "signature": trigger.signature}
    record(tx, mission.id, "request.external", details, seen=True)
    if len(text) > most:
        note_omission(tx, mission.id, Omission.END_OF_PAYLOAD, len(text) - most)
    start_mission(ctx, tx, mission)
    return mission.id


def report_bad_secret(ctx: AppContext, tx: Transaction, name: str, variable: str) -> None:
    problem = tr("{variable} holds no usable signing secret. Set it in .env.", variable=variable)
    _report_misconfigured(ctx, tx, name, problem)


def _report_misconfigured(ctx: AppContext, tx: Transaction, name: str, problem: str) -> None:
    news = tr("The trigger {name} is turning events away. {problem}", name=name, problem=problem)
    _report(ctx, tx, f"triggers.{name} {problem}", news)


def _report_limit(ctx: AppContext, tx: Transaction, name: str) -> None:
    news = tr(
        "The trigger {name} has reached its limit of {most:,} an hour, and is turning events away. "
        "Narrow its when, or raise limits.outsider_requests_per_hour.",
        name=name,
        most=ctx.settings.limits.outsider_requests_per_hour,
    )
    _report(ctx, tx, f"triggers.{name} limit", news)


def _report_failed_when(ctx: AppContext, tx: Transaction, name: str, error: str) -> None:
    news = tr(
        "The trigger {name} started nothing for an event, because its when failed. Correct it in "
        "config.yaml. The error: {error}",
        name=name,
        # It may quote the payload.
        error=sentence(excerpt(ctx.services.masker.mask(error[:2000]), 160)),
    )
    _report(ctx, tx, f"triggers.{name} when", news)


def _report(ctx: AppContext, tx: Transaction, cause: str, news: str) -> None:
    advice = tr("Nothing of those events is kept here. Ask the sender to send them again.")
    report_to_admins(ctx, tx, cause, say(news, "\n", advice))
