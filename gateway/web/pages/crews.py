"""Crews: view, run, copy and edit."""

import asyncio
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from core.base.decoding import NotText, decode
from core.base.errors import Refusal
from core.base.ids import random_id
from core.contracts.context import AppContext
from core.inbox.receive import receive
from core.missions.start import find_crew
from core.records.visibility import viewer_of
from core.services.crew_files import own_file, save_crew, version_of
from crews.loader import BUILT_IN, check_crew
from gateway.web.listing import line_of
from gateway.web.pages.chat import message_from, uploaded_files
from gateway.web.visit import DOOR, Answer, Page, Redirect, Visit, not_found, reading
from storage.queries.pages import Window, missions_page
from storage.transaction import Transaction

_STARTER = """\
name: reply_desk
description: Drafts a reply to a customer.  # triage reads this
steps:
  - name: writer
    prompt: Write a short, kind reply to the customer.
    output:  # JSON Schema
      type: object
      properties: {subject: {type: string}, body: {type: string}}
      required: [subject, body]
deliverable:
  kind: DRAFT
  title: "{{ writer.subject }}"
  body: "{{ writer.body }}"
  approval: EMAIL_DRAFT  # leave out to deliver at once
"""


def _folder(visit: Visit) -> Path:
    return visit.gateway.home / "crews"


def _source(visit: Visit, name: str) -> str:
    path = own_file(_folder(visit), name) or own_file(BUILT_IN, name)
    if path is None:
        raise not_found("such crew")
    try:
        return decode(path.read_bytes()).text
    except OSError as error:
        raise Refusal(f"{path.name} cannot be read: {error.strerror}.") from error
    except NotText as error:
        raise Refusal(f"{path.name} is not text. Replace it or remove it.") from error


@reading
def index(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    crews = [
        (crew, own_file(_folder(visit), name)) for name, crew in ctx.services.crews.all().items()
    ]
    broken = [
        (name, why, own_file(_folder(visit), name))
        for name, why in ctx.services.crews.problems().items()
    ]
    return Page("crews.html", {"crews": crews, "broken": broken})


@reading
def show(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    name = visit.part("crew")
    source, crew = (
        ctx.services.masker.mask(_source(visit, name)),
        ctx.services.crews.all().get(name),
    )
    latest = missions_page(tx, viewer_of(visit.person), Window(8), crew=name)
    values = {
        "name": name,
        "crew": crew,
        "problem": ctx.services.crews.problems().get(name, ""),
        "source": source,
        "is_own": bool(own_file(_folder(visit), name)),
        "missions": [line_of(tx, mission) for mission in latest],
        "demo_url": ctx.live.demo_url if "demo_url" in source else "",
        "nonce": random_id(),
    }
    return Page("crew.html", values)


async def run(visit: Visit) -> Answer:
    name, files = visit.part("crew"), await uploaded_files(visit)
    await visit.ctx.read(lambda ctx, tx: find_crew(ctx, tx, name, None))
    message = message_from(visit, files)
    await visit.ctx.write(receive, replace(message, text=f"run {name} {message.text}"), files, DOOR)
    return Redirect("/chat#end")


@reading
def new(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    text = _STARTER
    if original := visit.asked("copy"):
        text = re.sub(r"(?m)^name:.*$", lambda _: f"name: my_{original}", _source(visit, original))
    return Page("crew_edit.html", {"name": None, "text": text, "version": ""})


@reading
def edit(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    name = visit.part("crew")
    text, version = _source(visit, name), version_of(own_file(_folder(visit), name))
    return Page("crew_edit.html", {"name": name, "text": text, "version": version})


async def save(visit: Visit) -> Answer:
    name = visit.request.path_params.get("crew")
    if name is not None:
        await asyncio.to_thread(_source, visit, name)
    saved = await save_crew(
        visit.ctx,
        visit.actor,
        _folder(visit),
        partial(check_crew, tool_exists=visit.gateway.toolbox.may_exist),
        visit.typed("text"),
        name=name,
        version=visit.typed("version"),
    )
    return Redirect(f"/crews/{saved}", "Saved. Missions that start from now on use it.")
