"""The web application."""

from fastapi import FastAPI
from fastapi.responses import JSONResponse

from core.health import health_problems
from gateway.wiring import Gateway


def build_app(gateway: Gateway) -> FastAPI:
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)

    @app.get("/healthz")
    async def healthz() -> JSONResponse:
        return JSONResponse({"status": "ok"})

    @app.get("/readyz")
    async def readyz() -> JSONResponse:
        problems = health_problems(gateway.desk)
        body = {"status": "unavailable" if problems else "ready", "problems": problems}
        return JSONResponse(body, 503 if problems else 200)

    return app
