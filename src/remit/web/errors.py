"""What each error looks like over HTTP."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from remit.contracts.errors import NotFound, RemitError, ThreadBusy, UsageError
from remit.contracts.text import shorten, well_formed

_STATUSES = ((NotFound, 404), (UsageError, 400), (ThreadBusy, 409), (RemitError, 503))


def handle_errors(app: FastAPI) -> None:
    app.add_exception_handler(RemitError, _refused)
    app.add_exception_handler(RequestValidationError, _invalid)
    app.add_exception_handler(Exception, _broken)


def detail_of(error: Exception) -> str:
    """Only Remit's own errors are written to be shown. Another may quote a password."""
    if isinstance(error, RemitError):
        return str(error)
    return f"The server or the app's `deps` raised {type(error).__name__}. The server's log has the cause."


async def _refused(_: Request, error: Exception) -> JSONResponse:
    return _problem(next(status for kind, status in _STATUSES if isinstance(error, kind)), detail_of(error))


async def _invalid(_: Request, error: Exception) -> JSONResponse:
    """FastAPI's own answer repeats the input, however large."""
    assert isinstance(error, RequestValidationError)
    return _problem(422, "; ".join(f"{'.'.join(map(str, it['loc']))}: {it['msg']}" for it in error.errors()))


async def _broken(_: Request, error: Exception) -> JSONResponse:
    """Starlette then raises the error to the server, which logs it and hangs up."""
    return _problem(500, detail_of(error), {"Connection": "close"})


def _problem(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": well_formed(shorten(detail, 2000))}, status, headers)
