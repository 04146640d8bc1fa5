"""Taps and submitted forms, and their private answers."""

import asyncio
import logging
from contextlib import suppress

import aiohttp

from adapters.slack import parse, render
from adapters.slack.api import Api, ask, belongs_to_slack
from adapters.slack.directory import Directory
from adapters.slack.errors import failure, translated
from core.chat.contract import DeliveryError, Intake, TryLater, Undeliverable
from core.chat.events import Form, TapAnswer

log = logging.getLogger(__name__)

_NAME_PATIENCE = 0.7
_TOAST_TIMEOUT = aiohttp.ClientTimeout(total=5, connect=2)


async def handle(
    payload: parse.Payload, answered: asyncio.Event, api: Api, directory: Directory, intake: Intake
) -> None:
    """Set `answered` when Slack may be acknowledged, and return when core has finished."""

    async def answer(reply: TapAnswer) -> None:
        answered.set()
        try:
            if isinstance(reply, Form):
                await _open(api, payload["trigger_id"], reply, origin, tap.author.id)
            elif reply:
                await toast(api, origin, tap.author.id, reply.text)
        except DeliveryError as error:
            log.warning("A tap could not be answered. %s", error)

    try:
        people = await directory.look_up([payload["user"]["id"]], _NAME_PATIENCE)
        tap, origin = parse.tap(payload, people)
        await intake.tap(tap, answer)
    except Exception:
        # Slack never repeats a tap, so dropping the connection would only lose others.
        log.exception("A tap in Slack could not be handled.")
    finally:
        answered.set()


async def _open(api: Api, trigger: str, form: Form, origin: parse.Origin, user: str) -> None:
    view = render.modal(form, origin.packed())
    try:
        await ask("open a form", api.web.views_open(trigger_id=trigger, view=view))
    except DeliveryError:
        await toast(api, origin, user, "The form did not open. Tap the button again.")
        raise


async def toast(api: Api, origin: parse.Origin, user: str, text: str) -> None:
    act = "answer a tap"
    line = render.toast(text)
    if origin.root:
        line["thread_ts"] = origin.root
    # The tap's own URL works in any chat, but expires while a form lies open.
    if belongs_to_slack(origin.response_url, api.web.base_url):
        private = line | {"response_type": "ephemeral", "replace_original": False}
        with suppress(TryLater, Undeliverable), translated(act):
            async with api.http.post(
                origin.response_url, json=private, proxy=api.web.proxy, timeout=_TOAST_TIMEOUT
            ) as answer:
                if answer.ok:
                    return
                raise failure(act, answer.status, answer.headers, {})
    await ask(act, api.web.chat_postEphemeral(channel=origin.chat, user=user, **line))
