"""Routes that list what runs wait for, and decide it."""

import logging
from typing import Annotated

from fastapi import APIRouter, Query

from remit.contracts.errors import RemitError
from remit.contracts.runs import Pending, pending_from
from remit.web.bodies import Answer, Decision, Denial, Page, Run, Verdict
from remit.web.errors import detail_of
from remit.web.parameters import Filter, Limit, Name
from remit.web.service import Served, Service

router = APIRouter(prefix="/pending", tags=["pending"])

# A place in time rather than a count, since the requests before it may have been decided meanwhile.
_Place = Annotated[
    str | None, Query(pattern=r"^[0-9]{1,12}\.[0-9]+_[0-9]{1,9}_[!-~]+$", description="The `next` of the page before.")
]


@router.get("")
async def list_pending(
    service: Served, thread: Filter = None, limit: Limit = 50, cursor: _Place = None
) -> Page[Pending]:
    """Approvals, questions and writes of unknown outcome, oldest first."""
    at, seq, id = (cursor or "0_0_").split("_", 2)
    found = await service.journal.inbox.pending(thread=thread, limit=limit + 1, after=(float(at), int(seq), id))
    last = found[limit - 1] if len(found) > limit else None
    place = f"{last.at}_{last.seq}_{last.id}" if last else None
    return Page(items=[pending_from(it) for it in found[:limit]], next=place)


@router.post("/{id}/approve")
async def approve(id: Name, service: Served, body: Verdict | None = None) -> Decision:
    """Let one gated call run."""
    body = body or Verdict()
    return await _go_on(service, await service.runtime.approve(id, by=body.by), body)


@router.post("/{id}/deny")
async def deny(id: Name, service: Served, body: Denial | None = None) -> Decision:
    """Refuse a call, decline a question, or give up on a write. The reason reaches the model."""
    body = body or Denial()
    return await _go_on(service, await service.runtime.deny(id, body.reason, by=body.by), body)


@router.post("/{id}/answer")
async def answer(id: Name, service: Served, body: Answer) -> Decision:
    """Answer a question, or say what an interrupted write did."""
    return await _go_on(service, await service.runtime.answer(id, body.text, by=body.by), body)


@router.post("/{id}/retry")
async def retry(id: Name, service: Served, body: Verdict | None = None) -> Decision:
    """Run an interrupted write again."""
    body = body or Verdict()
    return await _go_on(service, await service.runtime.retry(id, by=body.by), body)


async def _go_on(service: Service, request: Pending, body: Verdict) -> Decision:
    try:
        run, obstacle = await service.resume(request.run_id, wait=body.wait), None
    except Exception as error:  # an error status would say that nothing was decided
        if not isinstance(error, RemitError):
            logging.getLogger("remit").exception("Run %s could not go on.", request.run_id)
        run, obstacle = await service.runtime.get(request.run_id), detail_of(error)
    return Decision(request=request, run=Run.of(run), not_continued=obstacle)
