"""Signing in and out. Opening a link changes nothing, so a preview cannot use it up."""

import re

from core.base.errors import Refusal
from core.contracts.context import AppContext
from core.people.sign_in import link_holder, sign_in, sign_out
from gateway.web.handlers import Answer, Page, PageError, PageRequest, Redirect
from storage.transaction import Transaction

_LOCAL_PATH = re.compile(r"/(?![/\\])[\w./?=&%+-]*", re.ASCII)
_LINK_EXPIRED = "This sign-in link was used already or has expired."


def _destination(request: PageRequest) -> str:
    then = request.query("then")
    return then if _LOCAL_PATH.fullmatch(then) else "/chat"


async def instructions(request: PageRequest) -> Answer:
    return Redirect("/chat") if request.signed_in else Page("signed_out.html", {"message": ""})


def confirm(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    if person := link_holder(ctx, tx, request.path("secret")):
        return Page("sign_in.html", {"person": person})
    if request.signed_in:
        return Redirect(_destination(request))
    raise PageError(401, "Sign in", _LINK_EXPIRED)


def login(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    try:
        session = sign_in(ctx, tx, request.path("secret"))
    except Refusal as refusal:
        raise PageError(401, "Sign in", _LINK_EXPIRED) from refusal
    sign_out(ctx, tx, request.session)
    return Redirect(_destination(request), session=session)


def logout(ctx: AppContext, tx: Transaction, request: PageRequest) -> Answer:
    sign_out(ctx, tx, request.session)
    return Redirect("/login", "You are signed out.", session="")
