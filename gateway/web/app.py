"""The web application."""

import asyncio
from functools import partial
from pathlib import Path

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette import routing
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from core.health import health_problems
from gateway.web import api
from gateway.web.api.bodies import CheckedBodies
from gateway.web.api.errors import FOR_PROGRAMS, explain_error, explain_mistakes
from gateway.web.guard import Guard
from gateway.web.routes import ROUTES
from gateway.web.serving import LONGEST_FORM, denial_page, respond, serve
from gateway.web.visit import Denied, Visit
from gateway.wiring import Gateway

STATIC = Path(__file__).with_name("static")
_TROUBLE = {
    404: ("Not found", "There is no page at this address. Check the link for a missing part."),
    405: ("Not a page", "This address only takes a form. Go back to the page that has it."),
    413: ("Too large", "That is more than one request may hold. Send fewer or smaller files."),
}


class _Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"
        return response


def build_app(gateway: Gateway, stopping: asyncio.Event | None = None) -> FastAPI:
    """Pages that update by themselves let go of their connections once `stopping` is set."""
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)
    app.state.stopping = stopping or asyncio.Event()
    app.add_middleware(CheckedBodies)
    app.add_middleware(Guard, web=gateway.web)
    app.exception_handler(RequestValidationError)(explain_mistakes)
    limits = gateway.desk.rules.limits

    @app.get("/healthz", include_in_schema=False)
    async def healthz() -> JSONResponse:
        return JSONResponse({"status": "ok"})

    @app.get("/readyz", include_in_schema=False)
    async def readyz() -> JSONResponse:
        problems = health_problems(gateway.desk)
        body = {"status": "unavailable" if problems else "ready", "problems": problems}
        return JSONResponse(body, 503 if problems else 200)

    started = gateway.desk.db.clock()

    @app.get("/metrics", include_in_schema=False)
    async def metrics(request: Request) -> Response:
        from gateway.metrics import serve_metrics

        return await serve_metrics(gateway, started, request)

    @app.get("/demo-target", include_in_schema=False)
    async def demo_target() -> Response:
        if not gateway.desk.demo_url:
            raise HTTPException(404)
        return RedirectResponse(gateway.desk.demo_url, 302)

    @app.exception_handler(HTTPException)
    async def explain(request: Request, error: HTTPException) -> Response:
        if request.scope["path"].startswith(FOR_PROGRAMS):
            return explain_error(request, error)
        title, message = _TROUBLE.get(error.status_code, ("That did not work", error.detail))
        page = denial_page(Denied(error.status_code, title, message))
        return await respond(Visit(gateway=gateway, request=request), page)

    for router in api.routers(gateway):
        app.include_router(router)
    for route in ROUTES:
        files = limits.files * limits.file_megabytes << 20 if route.takes_files else 0
        app.router.routes.append(
            routing.Route(
                route.path,
                partial(serve, gateway, route),
                methods=[route.method],
                name=route.handler,
                max_body_size=LONGEST_FORM + files,
            )
        )
    app.mount("/static", _Assets(directory=STATIC))
    return app
