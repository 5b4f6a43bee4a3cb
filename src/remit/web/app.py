"""The application: its routes, its guard, and what each error looks like over HTTP."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Literal

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer

from remit.contracts.errors import NotFound, RemitError, ThreadBusy, UsageError
from remit.contracts.text import shorten, well_formed
from remit.engine.agent import AnyAgent
from remit.runtime import Runtime
from remit.web import pending, runs, threads
from remit.web.guard import Guard
from remit.web.service import Service

_STATUSES = ((NotFound, 404), (UsageError, 400), (ThreadBusy, 409), (RemitError, 503))


def create_app(
    agent: AnyAgent | None = None,
    runtime: Runtime | None = None,
    *,
    token: str | Literal[False] | None = None,
    hosts: Sequence[str] = (),
) -> FastAPI:
    """The HTTP API and the viewer, to serve as they are or to mount in your own app.

    Args:
        agent: The team's root. Without one, runs can be read, decided and cancelled, but not started or continued.
        runtime: By default `Runtime()`.
        token: What clients send as `Authorization: Bearer`. Without one, only loopback is served. False says that
            the app around this one authenticates its users.
        hosts: The names, besides localhost, by which clients reach the server.
    """
    if token not in (None, False) and not (isinstance(token, str) and token.isascii() and token.split() == [token]):
        raise UsageError("The token must be ASCII text without spaces, and not empty.")
    if isinstance(hosts, str):
        raise UsageError(f"hosts must be a list of names, such as [{hosts!r}].")
    service = Service(runtime or Runtime(), agent)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await service.recover()
        yield
        await service.close()

    app = FastAPI(title="Remit", version=version("remit"), lifespan=lifespan, redoc_url=None)
    app.state.service = service
    documented = [Depends(HTTPBearer(auto_error=False))] if token else []  # it is the guard that enforces it
    for router in (runs.router, pending.router, threads.router):
        app.include_router(router, dependencies=documented)
    app.add_middleware(Guard, token=token, hosts=hosts)
    app.add_exception_handler(RemitError, _refused)
    app.add_exception_handler(RequestValidationError, _invalid)
    return app


async def _refused(_: Request, error: Exception) -> JSONResponse:
    return _problem(next(status for kind, status in _STATUSES if isinstance(error, kind)), str(error))


async def _invalid(_: Request, error: Exception) -> JSONResponse:
    """FastAPI's own answer repeats the input, however large."""
    assert isinstance(error, RequestValidationError)
    return _problem(422, "; ".join(f"{'.'.join(map(str, it['loc']))}: {it['msg']}" for it in error.errors()))


def _problem(status: int, detail: str) -> JSONResponse:
    return JSONResponse({"detail": well_formed(shorten(detail, 2000))}, status)
