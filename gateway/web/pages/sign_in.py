"""Signing in and out. Opening a link changes nothing, so a preview cannot use it up."""

import re

from core.base.errors import Refusal
from core.contracts.context import AppContext
from core.people.sign_in import link_holder, sign_in, sign_out
from gateway.web.visit import Answer, Denied, Page, Redirect, Visit, reading, writing
from storage.transaction import Transaction

_LOCAL_PATH = re.compile(r"/(?![/\\])[\w./?=&%+-]*", re.ASCII)
_SPENT = "This sign-in link was used already or has expired."


def _destination(visit: Visit) -> str:
    then = visit.asked("then")
    return then if _LOCAL_PATH.fullmatch(then) else "/chat"


async def explain(visit: Visit) -> Answer:
    return Redirect("/chat") if visit.holder else Page("signed_out.html", {"message": ""})


@reading
def offer(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    if person := link_holder(ctx, tx, visit.part("secret")):
        return Page("sign_in.html", {"person": person})
    if visit.holder:
        return Redirect(_destination(visit))
    raise Denied(401, "Sign in", _SPENT)


@writing
def enter(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    try:
        session = sign_in(ctx, tx, visit.part("secret"))
    except Refusal as refusal:
        raise Denied(401, "Sign in", _SPENT) from refusal
    sign_out(ctx, tx, visit.session)
    return Redirect(_destination(visit), session=session)


@writing
def leave(ctx: AppContext, tx: Transaction, visit: Visit) -> Answer:
    sign_out(ctx, tx, visit.session)
    return Redirect("/login", "You are signed out.", session="")
