"""Serves a route: the session, the role and CSRF checks, the handler, and error pages."""

import asyncio
import hmac
import inspect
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
from gateway.web.handlers import Answer, Page, PageError, PageRequest, Redirect
from gateway.web.routes import PUBLIC, Route, may_open
from gateway.wiring import Gateway
from storage.transaction import Erased

log = logging.getLogger(__name__)

LONGEST_FORM = 4 << 20
_LONGEST_NOTICE = 400
_modules: dict[str, Any] = {}


async def _import_lazily(name: str) -> Any:
    """Pages and templates load on first use, because most gateways seldom show any."""
    module, _, member = name.rpartition(".")
    if module not in _modules:
        _modules[module] = await asyncio.to_thread(import_module, f"gateway.web.{module}")
    return getattr(_modules[module], member)


def _cookie_name(gateway: Gateway, name: str) -> str:
    # Cookies ignore ports, so two gateways on one host would sign each other's people out.
    return f"countersign_{name}_{gateway.web.port}"


async def serve(gateway: Gateway, route: Route, http: Request) -> Response:
    session = http.cookies.get(_cookie_name(gateway, "session"), "")
    person = await gateway.ctx.read(session_holder, session) if session else None
    request = PageRequest(gateway=gateway, http=http, session=session, signed_in=person)
    try:
        _require_role(request, route)
        if route.method == "POST":
            request = await _with_checked_form(request, route)
        return await respond(request, await _call_handler(request, route))
    except PageError as error:
        return await respond(request, error_page(error.status, error.title, str(error)))
    except ClientDisconnect:
        return Response(status_code=400)
    except HTTPException:
        raise
    except Exception:
        log.exception("The page %s could not be served.", route.path)
        message = "Something went wrong on my side. The gateway's log has the cause."
        return await respond(request, error_page(500, "That did not work", message))
    finally:
        await http.close()


def error_page(status: int, title: str, message: str) -> Page:
    template = "signed_out.html" if status == 401 else "error.html"
    return Page(template, {"title": title, "message": message}, status)


def _require_role(request: PageRequest, route: Route) -> None:
    if route.roles is not PUBLIC and not may_open(request.person, route.roles):
        roles = listing(route.roles or (), "or")
        message = f"This needs the {roles} role. Ask an admin for it."
        raise PageError(403, "Not for your role", message)


async def _with_checked_form(request: PageRequest, route: Route) -> PageRequest:
    headers = request.http.headers
    forged = PageError(
        403,
        "That form is out of date",
        "It did not come from a current page of this gateway, so nothing has changed. "
        "Go back, reload the page and try again.",
    )
    origin = headers.get("origin", "null")
    ours = (headers.get("host"), urlsplit(request.ctx.settings.base_url).netloc)
    if headers.get("sec-fetch-site", "none") not in ("same-origin", "none") or (
        origin != "null" and origin.partition("://")[2] not in ours
    ):
        raise forged
    if route.roles is PUBLIC:
        return request
    request = replace(request, form=await request.http.form(max_part_size=LONGEST_FORM))
    if not hmac.compare_digest(request.posted("csrf").encode(), request.csrf.encode()):
        raise forged
    return request


async def _call_handler(request: PageRequest, route: Route) -> Answer:
    try:
        handler = await _import_lazily(f"pages.{route.handler}")
        in_transaction = request.ctx.write if route.method == "POST" else request.ctx.read
        is_async = inspect.iscoroutinefunction(handler)
        answer: Answer = await (handler(request) if is_async else in_transaction(handler, request))
        return answer
    except Erased as error:
        raise PageError(410, "Erased", "This content was erased. Only its hash remains.") from error
    except Refusal as refusal:
        if not route.form_page:
            raise PageError(409, "That is not possible", str(refusal)) from refusal
        page = await _call_handler(request, Route("GET", route.path, route.roles, route.form_page))
        if isinstance(page, Page):
            return replace(page, status=422, values={**page.values, "error": str(refusal)})
        return page


async def respond(request: PageRequest, answer: Answer) -> Response:
    gateway, http = request.gateway, request.http
    if isinstance(answer, Response):
        return answer
    if isinstance(answer, Redirect):
        redirect = RedirectResponse(gateway.web.path_prefix + answer.path, 303)
        if answer.notice:
            _set_cookie(request, redirect, "notice", quote(answer.notice[:_LONGEST_NOTICE]), 60)
        if answer.session is not None:
            life = int(SESSION_LIFE.total_seconds()) if answer.session else 0
            _set_cookie(request, redirect, "session", answer.session, life)
        return redirect
    # A page that refreshes itself must not use up a notice that is meant for the next one.
    refresh = "x-refresh" in http.headers or http.scope["head"]
    notice = "" if refresh else unquote(http.cookies.get(_cookie_name(gateway, "notice"), ""))
    render = await _import_lazily("rendering.render")
    response = HTMLResponse(await asyncio.to_thread(render, request, answer, notice), answer.status)
    if notice:
        _set_cookie(request, response, "notice", "", 0)
    return response


def _set_cookie(request: PageRequest, response: Response, name: str, value: str, life: int) -> None:
    secure = request.ctx.settings.base_url.startswith("https:")
    key = _cookie_name(request.gateway, name)
    response.set_cookie(key, value, life, secure=secure, httponly=True, samesite="lax")
