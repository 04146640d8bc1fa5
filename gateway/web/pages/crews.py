"""Crews: view, run, copy and edit."""

import asyncio
import re
from functools import partial
from pathlib import Path

from core.base.decoding import NotText, decode
from core.base.errors import Refusal
from core.base.ids import random_id
from core.contracts.context import AppContext
from core.inbox.receive import receive
from core.services.crew_files import delete_crew, own_file, save_crew, version_of
from crews.loader import BUILT_IN, check_crew
from gateway.web.handlers import DOOR, Answer, Page, PageRequest, Redirect, not_found
from gateway.web.listing import mission_line
from gateway.web.pages.chat import message_for_crew, uploaded_files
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


def _folder(request: PageRequest) -> Path:
    return request.gateway.home / "crews"


def _source(request: PageRequest, name: str) -> str:
    path = own_file(_folder(request), name) or own_file(BUILT_IN, name)
    if path is None:
        raise not_found("crew")
    try:
        return decode(path.read_bytes()).text
    except OSError as error:
        raise Refusal(f"{path.name} cannot be read: {error.strerror}.") from error
    except NotText as error:
        raise Refusal(f"{path.name} is not text. Replace it or remove it.") from error


def index(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    store, file_of = ctx.services.crews, partial(own_file, _folder(request))
    crews = [(crew, file_of(name)) for name, crew in store.all().items()]
    broken = [(name, why, file_of(name)) for name, why in store.problems().items()]
    return Page("crews.html", {"crews": crews, "broken": broken})


def show(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    name = request.path("crew")
    source = ctx.services.masker.mask(_source(request, name))
    latest = missions_page(tx, request.viewer, Window(8), crew=name)
    values = {
        "name": name,
        "crew": ctx.services.crews.all().get(name),
        "problem": ctx.services.crews.problems().get(name, ""),
        "source": source,
        "is_own": bool(own_file(_folder(request), name)),
        "missions": [mission_line(tx, mission) for mission in latest],
        "demo_url": ctx.live.demo_url if "demo_url" in source else "",
        "nonce": random_id(),
    }
    return Page("crew.html", values)


async def run(request: PageRequest) -> Answer:
    name, files = request.path("crew"), await uploaded_files(request)
    message = await request.ctx.read(message_for_crew, request, files, name)
    await request.ctx.write(receive, message, files, DOOR)
    return Redirect("/chat#end")


def new(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    text = _STARTER
    if original := request.query("copy"):
        text = re.sub(
            r"(?m)^name:.*$", lambda _: f"name: my_{original}", _source(request, original)
        )
    return Page("crew_edit.html", {"name": None, "text": text, "version": ""})


def edit(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    name = request.path("crew")
    text, version = _source(request, name), version_of(own_file(_folder(request), name))
    return Page(
        "crew_edit.html",
        {
            "name": name,
            "text": text,
            "version": version,
            "built_in": bool(own_file(BUILT_IN, name)),
        },
    )


async def save(request: PageRequest) -> Answer:
    name = request.http.path_params.get("crew")
    if name is not None:
        await asyncio.to_thread(_source, request, name)
        if request.posted("action") == "delete":
            return await _delete(request, name)
    gateway = request.gateway
    saved = await save_crew(
        request.ctx,
        request.actor,
        _folder(request),
        partial(
            check_crew, tool_exists=gateway.toolbox.may_exist, models=gateway.config.models.named
        ),
        request.posted("text"),
        name=name,
        version=request.posted("version"),
    )
    return Redirect(f"/crews/{saved}", "Saved. Missions that start from now on use it.")


async def _delete(request: PageRequest, name: str) -> Answer:
    folder, version, built_in = (
        _folder(request),
        request.posted("version"),
        own_file(BUILT_IN, name),
    )
    await delete_crew(request.ctx, request.actor, folder, name, version, restores=bool(built_in))
    if built_in:
        return Redirect(f"/crews/{name}", "The built-in crew is back.")
    return Redirect("/crews", "Deleted. Its missions and their receipts stay.")
