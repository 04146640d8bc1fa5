"""From a request to its page: who is asking, whether they may, and what a refusal looks like."""

import asyncio
import hmac
import logging
from dataclasses import replace
from importlib import import_module
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from core.base.errors import Refusal
from core.base.wording import listing
from core.people.sign_in import SESSION_LIFE, session_holder
from gateway.web.guard import path_prefix
from gateway.web.routes import PUBLIC, Route, may_open
from gateway.web.visit import Answer, Denied, Page, Redirect, Visit
from gateway.wiring import Gateway
from storage.transaction import Erased

log = logging.getLogger(__name__)

LONGEST_FORM = 4 << 20
_LONGEST_NOTICE = 400
_modules: dict[str, Any] = {}


async def _named(name: str) -> Any:
    """Pages and templates load on first use, because most gateways seldom show any."""
    module, _, member = name.rpartition(".")
    if module not in _modules:
        _modules[module] = await asyncio.to_thread(import_module, f"gateway.web.{module}")
    return getattr(_modules[module], member)


def _cookie(gateway: Gateway, name: str) -> str:
    # Cookies ignore ports, so two gateways on one host would sign each other's people out.
    return f"countersign_{name}_{gateway.web.port}"


async def serve(gateway: Gateway, route: Route, request: Request) -> Response:
    session = request.cookies.get(_cookie(gateway, "session"), "")
    holder = await gateway.ctx.read(session_holder, session) if session else None
    visit = Visit(gateway=gateway, request=request, session=session, holder=holder)
    try:
        _check_right(visit, route)
        if route.method == "POST":
            visit = await _with_form(visit, route)
        return await respond(visit, await _answer(visit, route))
    except Denied as denial:
        return await respond(visit, denial_page(denial))
    except ClientDisconnect:
        return Response(status_code=400)
    except HTTPException:
        raise
    except Exception:
        log.exception("The page %s could not be served.", route.path)
        message = "Something went wrong on my side. The gateway's log has the cause."
        return await respond(visit, denial_page(Denied(500, "That did not work", message)))
    finally:
        await request.close()


def denial_page(denial: Denied) -> Page:
    if denial.status == 401:
        return Page("signed_out.html", {"message": str(denial)}, 401)
    return Page("denied.html", {"title": denial.title, "message": str(denial)}, denial.status)


def _check_right(visit: Visit, route: Route) -> None:
    if route.right is not PUBLIC and not may_open(visit.person, route.right):
        roles = listing(route.right or (), "or")
        raise Denied(403, "Not for your role", f"This needs the {roles} role. Ask an admin for it.")


async def _with_form(visit: Visit, route: Route) -> Visit:
    headers = visit.request.headers
    forged = Denied(
        403,
        "That form is out of date",
        "It did not come from a current page of this gateway, so nothing has changed. "
        "Go back, reload the page and try again.",
    )
    origin = headers.get("origin", "null")
    ours = (headers.get("host"), urlsplit(visit.ctx.settings.base_url).netloc)
    if headers.get("sec-fetch-site", "none") not in ("same-origin", "none") or (
        origin != "null" and origin.partition("://")[2] not in ours
    ):
        raise forged
    if route.right is PUBLIC:
        return visit
    visit = replace(visit, form=await visit.request.form(max_part_size=LONGEST_FORM))
    if not hmac.compare_digest(visit.typed("csrf").encode(), visit.csrf.encode()):
        raise forged
    return visit


async def _answer(visit: Visit, route: Route) -> Answer:
    try:
        answer: Answer = await (await _named(f"pages.{route.handler}"))(visit)
        return answer
    except Erased as error:
        raise Denied(410, "Erased", "This content was erased. Only its hash remains.") from error
    except Refusal as refusal:
        if not route.again:
            raise Denied(409, "That is not possible", str(refusal)) from refusal
        again = replace(route, handler=route.again, again="")
        page = await _answer(visit, again)
        if isinstance(page, Page):
            return replace(page, status=422, values={**page.values, "mistake": str(refusal)})
        return page


async def respond(visit: Visit, answer: Answer) -> Response:
    gateway, request = visit.gateway, visit.request
    if isinstance(answer, Response):
        return answer
    if isinstance(answer, Redirect):
        redirect = RedirectResponse(path_prefix(gateway.web) + answer.path, 303)
        if answer.notice:
            _set_cookie(visit, redirect, "notice", quote(answer.notice[:_LONGEST_NOTICE]), 60)
        if answer.session is not None:
            life = int(SESSION_LIFE.total_seconds()) if answer.session else 0
            _set_cookie(visit, redirect, "session", answer.session, life)
        return redirect
    # A page that refreshes itself must not use up a notice that is meant for the next one.
    refresh = "x-refresh" in request.headers or request.scope["head"]
    notice = "" if refresh else unquote(request.cookies.get(_cookie(gateway, "notice"), ""))
    html = await asyncio.to_thread(await _named("rendering.render"), visit, answer, notice)
    response = HTMLResponse(html, answer.status)
    if notice:
        _set_cookie(visit, response, "notice", "", 0)
    return response


def _set_cookie(visit: Visit, response: Response, name: str, value: str, life: int) -> None:
    secure = visit.ctx.settings.base_url.startswith("https:")
    response.set_cookie(
        _cookie(visit.gateway, name), value, life, secure=secure, httponly=True, samesite="lax"
    )
