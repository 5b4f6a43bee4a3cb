"""The viewer's files and data. These routes change with the page, and are no part of the public API."""

import asyncio
from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse

from remit.contracts import events as ev
from remit.contracts.errors import NotFound
from remit.contracts.events import END
from remit.engine.agents.agent import children_of
from remit.engine.agents.team import team_of
from remit.insight.stats import load_stats
from remit.insight.trace import load_trace
from remit.web.parameters import Filter, Name
from remit.web.service import Served
from remit.web.viewer.data import context_sizes, outline, step_of
from remit.web.viewer.page import SERVED_POLICY, STATIC, export_run, read
from remit.web.viewer.requests import rebuild_requests, request_json

router = APIRouter(include_in_schema=False)

_HEADERS = {"Content-Security-Policy": SERVED_POLICY, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache"}
_TYPES = {".js": "text/javascript", ".css": "text/css"}
_FILES = {file.name: _TYPES[file.suffix] for file in STATIC.iterdir() if file.suffix in _TYPES}
_STEPS_CHARTED = 2000


@router.get("/")
async def page() -> Response:
    return HTMLResponse(read("index.html"), headers=_HEADERS)


@router.get("/static/{name}")
async def file(name: str) -> Response:
    if name not in _FILES:
        raise NotFound("The viewer has no such file.")
    return Response(read(name), media_type=_FILES[name], headers=_HEADERS)


@router.get("/viewer/trace/{run_id:path}")
async def trace(run_id: Name, service: Served, seen: Annotated[int, Query(ge=0, lt=END)] = 0) -> Response:
    """Nothing, if the run has had no event since `seen`."""
    events = await service.journal.run_events(run_id, after=seen)
    if not events:
        return Response(status_code=204)
    return _json(await asyncio.to_thread(outline, await service.journal.run_events(run_id) if seen else events))


@router.get("/viewer/span/{run_id:path}")
async def span(run_id: Name, id: str, service: Served) -> Response:
    trace = await load_trace(service.journal, run_id)
    if (found := next((it for it in trace.spans if it.id == id), None)) is None:
        raise NotFound(f"Run {run_id} has no span {id!r}.")
    request = None
    if step := step_of(found):
        [request] = [it async for _, it in rebuild_requests(service.journal, trace.thread, step.task, [step.seq])]
    return _json({"detail": found.detail, "request": request and request_json(request)})


@router.get("/viewer/context/{thread:path}")
async def context(thread: Name, service: Served) -> Response:
    latest = await service.journal.events(thread, ev.Replied, ev.Compacted, newest_first=True, limit=_STEPS_CHARTED)
    return _json(context_sizes(reversed(latest)))


@router.get("/viewer/team")
async def team(
    service: Served, root: Filter = None, last: Annotated[int | None, Query(ge=1, lt=END)] = None
) -> Response:
    """A team's statistics, with the boundaries that its definition has, whether or not anything crossed them."""
    served = [service.agent.name] if service.agent else []
    roots = list(dict.fromkeys([*served, *(row.root for row in await service.journal.runs(limit=1000))]))
    root = root or next(iter(roots), None)
    agents = team_of(service.root).values() if root in served else ()
    declared = [(agent.name, other.name) for agent in agents for other in (*agent.handoffs, *children_of(agent))]
    stats = await load_stats(service.journal, root=root, last=last)
    return _json({"root": root, "roots": roots, "declared": declared, "stats": stats.to_json()})


@router.get("/viewer/export/{run_id:path}")
async def export(run_id: Name, service: Served) -> Response:
    return Response(await export_run(service.journal, run_id), media_type="application/octet-stream")


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json", headers={"Cache-Control": "no-store"})
