"""Completes a brief from a task's past, within a budget of tokens."""

from collections.abc import Sequence
from typing import TypeVar

from remit.context.excerpts import fit_texts, size_of
from remit.context.ledger import Keep, Ledger, archive, counted
from remit.context.priorities import Candidate, candidates, cost_of, start_of
from remit.context.rendering import fact_line
from remit.context.steps import Heard, Spoke, Step
from remit.contracts.brief import Action, AttachmentRef, Brief, Fact, Failure, Record, ref_number

B = TypeVar("B", bound=Brief)

BRIEF_TOKENS = 2000

_PARTS = {"facts": Fact, "ids": Record, "actions": Action, "failures": Failure, "attachments": AttachmentRef}
_HEADINGS = 15  # tokens
_POINTER = 8  # tokens of the line that says where the sender's facts are in full


def complete(draft: B, steps: Sequence[Step], *, tokens: int = BRIEF_TOKENS, keep: Keep, every_read: bool = False) -> B:
    """`draft`, which holds what the sender wrote, with what the runtime adds from `steps`.

    Earlier briefs among the steps are carried forward. `keep` is called only for what does not fit in `tokens`.
    With `every_read`, all reads are cited while the budget lasts, rather than only the latest.
    """
    held = {name: parts for name in _PARTS if name != "facts" and (parts := getattr(draft, name))}
    past = [*steps, Brief(**held)] if held else steps
    ledger = Ledger(past)
    offered = candidates(draft, past, ledger, tokens, every_read)

    core, request_ref = _with_request(draft, steps)
    core = core.model_copy(update=dict.fromkeys(_PARTS, ()) | {"failures": _rejections(ledger, tokens)})
    wanted = sum(candidate.tokens for candidate in offered) + _HEADINGS * bool(offered or ledger.counts)
    core = fit_texts(core, request_ref, tokens, wanted, keep)

    brief = _fill(core, offered, ledger, tokens - _POINTER * bool(draft.facts), keep)
    return brief if set(draft.facts) <= set(brief.facts) else _pointing_to(draft.facts, brief, keep)


def _with_request(draft: B, steps: Sequence[Step]) -> tuple[B, str | None]:
    """The draft with the user's latest words and the message that they answer; and where those words are stored."""
    request, answered, cut_from = draft.request, draft.meta.in_reply_to, draft.meta.request_ref
    stored = None
    for at in reversed(range(0 if draft.request else len(steps))):
        step, before = steps[at], steps[at - 1] if at else None
        if isinstance(step, Heard):
            request, answered, cut_from = step.text, before.text if isinstance(before, Spoke) else "", None
            stored = step.ref
            break
        if isinstance(step, Brief) and step.request:
            request, answered, cut_from = step.request, step.meta.in_reply_to, step.meta.request_ref
            break
    meta = draft.meta.model_copy(update={"in_reply_to": answered, "request_ref": cut_from})
    return draft.model_copy(update={"request": request, "meta": meta}), stored or cut_from


def _rejections(ledger: Ledger, tokens: int) -> tuple[Failure, ...]:
    """The latest rejections, and always each agent's last one. Together their reasons get a quarter of the budget."""
    found = ledger.failures(rejected=True, latest=200)
    last = {failure.what: at for at, failure in enumerate(found)}
    kept = [f for at, f in enumerate(found) if last[f.what] == at or len(found) - at <= tokens // 200]
    return tuple(f.model_copy(update={"reason": start_of(f.reason, tokens // 4 // len(kept))}) for f in kept)


def _fill(core: B, offered: Sequence[Candidate], ledger: Ledger, tokens: int, keep: Keep) -> B:
    """`core` with the candidates that fit, and counts for the writes that do not."""

    def left_out(taken: Sequence[Candidate]) -> list[Action]:
        return [*ledger.counts, *ledger.writes[: len(ledger.writes) - sum(candidate.is_write for candidate in taken)]]

    def counts(taken: Sequence[Candidate], ref: str = "r999999") -> list[Action]:  # a stand-in, until the list is final
        return counted(left_out(taken), max(tokens // 100, 1), ref)

    room = tokens - size_of(core)
    taken = _take(offered, room)
    if reserved := sum(map(cost_of, counts(taken))):
        taken = _take(offered, room - reserved)
    # Costs are estimates, so the rendered brief has the last word.
    while taken and (excess := size_of(_assemble(core, taken, counts(taken))) - tokens) > 0:
        while taken and excess > 0:
            excess -= taken.pop().tokens
    collapsed = left_out(taken)
    return _assemble(core, taken, counts(taken, archive(collapsed, keep)) if collapsed else [])


def _take(offered: Sequence[Candidate], room: int) -> list[Candidate]:
    """The candidates that fit. Once a write has not, no older one is taken, so that a count stands for the oldest."""
    taken = []
    writes_fit = True
    for candidate in offered:
        if candidate.tokens <= room and (writes_fit or not candidate.is_write):
            taken.append(candidate)
            room -= candidate.tokens
        elif candidate.is_write:
            writes_fit = False
    return taken


def _assemble(core: B, taken: Sequence[Candidate], counts: Sequence[Action]) -> B:
    parts = [
        *counts,
        *(candidate.part for candidate in sorted(taken, key=lambda candidate: candidate.place)),
        *core.failures,
    ]
    return core.model_copy(update={name: tuple(p for p in parts if type(p) is kind) for name, kind in _PARTS.items()})


def _pointing_to(facts: Sequence[Fact], brief: B, keep: Keep) -> B:
    """A brief that could not hold all of the sender's facts, with a reference to them."""
    ref = keep("\n".join(map(fact_line, facts)), [fact.source for fact in facts if ref_number(fact.source)])
    update = {"excerpts": brief.meta.excerpts | {"facts": f"in full: {ref}"}, "refs": (*brief.meta.refs, ref)}
    return brief.model_copy(update={"meta": brief.meta.model_copy(update=update)})
