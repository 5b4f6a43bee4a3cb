"""Completes a brief from a task's past, within a budget of tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from remit.context import rendering
from remit.context.discussion import Discussion
from remit.context.excerpts import fit_texts, size_of
from remit.context.given import given_by_user
from remit.context.ledger import Keep, Ledger, abridged, action_of, archive, counted, faded
from remit.context.notation import cells
from remit.context.selection import DISCUSSED, choose, is_long
from remit.context.steps import Heard, Spoke, Step
from remit.contracts.brief import Action, AttachmentRef, Brief, Fact, Failure, Record, contract_of, ref_number
from remit.contracts.text import Json, estimate_tokens, head

B = TypeVar("B", bound=Brief)
Part = Fact | Record | Action | Failure | AttachmentRef

BRIEF_TOKENS = 2000

_READS = 8  # cited although none of their records is carried
_UNKNOWN_REF = "r999999"  # holds the place of a reference until it is certain that one is needed


@dataclass(slots=True)
class _Entry:
    part: Part
    place: tuple[int, int]  # sorts it among the parts of its kind
    tokens: int


def complete(draft: B, steps: Sequence[Step], *, tokens: int = BRIEF_TOKENS, keep: Keep, every_read: bool = False) -> B:
    """`draft`, which holds what the sender wrote, with what the runtime adds from `steps`.

    Earlier briefs among the steps are carried forward. `keep` is called only for what does not fit in `tokens`.
    With `every_read`, all reads are cited while the budget lasts, rather than only the latest.
    """
    past = [*steps, Brief(ids=draft.ids, actions=draft.actions, failures=draft.failures, attachments=draft.attachments)]
    ledger = Ledger(past)
    offered = list(_offer(draft, past, ledger, tokens, every_read))
    request, answers, ref, cut = _request(draft, steps)
    meta = draft.meta.model_copy(update={"in_reply_to": answers, "request_ref": cut, "excerpts": {}, "refs": ()})
    core = draft.model_copy(
        update={"request": request, "meta": meta, "failures": _rejections(ledger, tokens)}
        | dict.fromkeys(("facts", "ids", "actions", "attachments"), ())
    )
    wanted = sum(entry.tokens for entry in offered) + 15 * bool(offered or ledger.counts)
    core = fit_texts(core, ref, tokens, wanted, keep)
    tools = max(tokens // 100, 1)

    room = tokens - size_of(core)
    taken = _take(offered, room - sum(_cost(count) for count in counted(ledger.counts, tools, _UNKNOWN_REF)))
    if _left_out(ledger.writes, taken):
        counts = counted([*ledger.counts, *ledger.writes], tools, _UNKNOWN_REF)
        taken = _take(offered, room - sum(map(_cost, counts)))
    while True:  # costs leave out headings, so the last word is the rendered brief's
        collapsed = [*ledger.counts, *_left_out(ledger.writes, taken)]
        brief = _assemble(core, taken, counted(collapsed, tools, _UNKNOWN_REF))
        excess = size_of(brief) + 8 * bool(draft.facts) - tokens
        if excess <= 0 or not taken:
            break
        while taken and excess > 0:
            excess -= taken.pop().tokens
    if collapsed:
        brief = _assemble(core, taken, counted(collapsed, tools, archive(collapsed, keep)))
    if any(fact not in brief.facts for fact in draft.facts):
        ref = keep(
            "\n".join(map(rendering.fact_line, draft.facts)), [f.source for f in draft.facts if ref_number(f.source)]
        )
        update = {"excerpts": brief.meta.excerpts | {"facts": f"in full: {ref}"}, "refs": (*brief.meta.refs, ref)}
        brief = brief.model_copy(update={"meta": brief.meta.model_copy(update=update)})
    return brief


def _offer(draft: Brief, steps: Sequence[Step], ledger: Ledger, tokens: int, every_read: bool) -> Iterator[_Entry]:
    """All that might go into the brief, the most needed first."""
    briefs = [step for step in steps if isinstance(step, Brief)]
    given, doubtful = given_by_user(steps)
    earlier = {fact.text: fact for brief in briefs for fact in brief.facts}
    for fact in draft.facts:
        earlier.pop(fact.text, None)
    facts = _entries(list(earlier.values())[-50:], 0)[::-1]
    attached = {a.ref: a for step in steps if isinstance(step, Heard | Brief) for a in step.attachments}
    attachments = _entries(list(attached.values())[-20:], 0)[::-1]
    # `given` has the oldest and the newest by turns. They are shown oldest first, which the next brief relies on.
    users = [_entry(record, (-3, 100 - at if at % 2 else at)) for at, record in enumerate(given)]
    recent = ledger.writes[::-1][: tokens // 12 + 1]
    writes = [_entry(faded(write, age), (ref_number(write.ref), -age)) for age, write in enumerate(recent)]
    errors = _entries(ledger.failures(rejected=False, latest=6), 0)[::-1]
    reads = {read.ref or id(read): read for read in ledger.reads}

    def cite(key: str | int) -> Iterator[_Entry]:
        if read := reads.pop(key, None):
            yield _entry(action_of(read), (ref_number(read.ref), 0))

    yield from users[:2]
    yield from _entries([_cut(fact, tokens // 4) for fact in draft.facts[:200]], 1)
    yield from attachments[:4]
    yield from writes[:1]
    yield from users[2:8]
    yield from _entries(_contracts(draft, briefs), -1)
    yield from (*errors[:2], *writes[1:3], *facts[:8])
    latest = [key for key in reversed(reads) if getattr(reads[key], "result", "") or isinstance(reads[key], Action)]
    if every_read:
        for key in list(reads)[::-1][: tokens // 5]:
            yield from cite(key)

    note = " ".join([*rendering.texts_of(draft).values(), *(fact.text for fact in draft.facts)][1:])
    discussion = Discussion(steps, note)
    room = tokens * (0.3 if is_long(ledger.calls) else 1)
    background: list[_Entry] = []
    shapes = set()
    for choice in choose(steps, ledger.calls, discussion):
        if room < 0:
            break
        record = choice.record()
        entry = _entry(record, choice.place)
        if (shape := (record.source, record.label, *record.fields)) in shapes:  # one more row of a table
            entry.tokens = estimate_tokens(cells(record.fields)) + 3
        entry.tokens = entry.tokens * 3 // 4  # rendering leaves out what the brief has said already
        shapes.add(shape)
        entries = [entry, *cite(choice.source)]
        room -= entries[0].tokens
        if choice.score >= DISCUSSED:
            yield from entries
        else:
            background += entries
    yield from (*users[8:], *facts[8:], *attachments[4:], *writes[3:], *errors[2:], *_entries(doubtful[::-1], -2))
    yield from background
    for key in latest[:_READS]:
        yield from cite(key)


def _request(draft: Brief, steps: Sequence[Step]) -> tuple[str, str, str | None, str | None]:
    """The user's latest words, the message that they answer, where they are stored, and that again if they are cut."""
    for at in reversed(range(0 if draft.request else len(steps))):
        step = steps[at]
        if isinstance(step, Heard):
            before = steps[at - 1] if at else None
            return step.text, before.text if isinstance(before, Spoke) else "", step.ref, None
        if isinstance(step, Brief) and (step.request or step.meta.request_ref):
            return step.request, step.meta.in_reply_to, step.meta.request_ref, step.meta.request_ref
    return draft.request, draft.meta.in_reply_to, draft.meta.request_ref, draft.meta.request_ref


def _rejections(ledger: Ledger, tokens: int) -> tuple[Failure, ...]:
    """The latest rejections, and always each agent's last one. Together their reasons get a quarter of the budget."""
    found = ledger.failures(rejected=True, latest=200)
    last = {failure.what: at for at, failure in enumerate(found)}
    kept = [f for at, f in enumerate(found) if last[f.what] == at or len(found) - at <= tokens // 200]
    return tuple(f.model_copy(update={"reason": _start(f.reason, tokens // 4 // len(kept))}) for f in kept)


def _contracts(draft: Brief, briefs: Sequence[Brief]) -> list[Record]:
    """The contract fields of earlier briefs as one record, unless the draft says the same."""
    fields: Json = {}
    for brief in briefs:
        for record in brief.ids:
            if record.source == "brief":
                fields |= record.fields
        fields |= abridged(contract_of(brief))
    own = contract_of(draft)
    fields = {name: value for name, value in list(fields.items())[-12:] if value not in (None, own.get(name))}
    return [Record(label="given earlier", fields=fields, source="brief")] if fields else []


def _cut(fact: Fact, tokens: int) -> Fact:
    return fact.model_copy(update={"text": _start(fact.text, tokens)})


def _start(text: str, tokens: int) -> str:
    start = head(text, tokens)
    return text if start == text else start.rstrip("…") + "…"


def _entries(parts: Sequence[Part], group: int) -> list[_Entry]:
    return [_entry(part, (group, at)) for at, part in enumerate(parts)]


def _entry(part: Part, place: tuple[int, int]) -> _Entry:
    return _Entry(part, place, _cost(part))


def _cost(part: Part) -> int:
    match part:
        case Record():
            line = rendering.record_line(part)
        case Action():
            line = rendering.action_line(part)
        case Fact():
            line = rendering.fact_line(part)
        case Failure():
            line = rendering.failure_line(part)
        case AttachmentRef():
            line = rendering.attachment_line(part)
    return estimate_tokens(line) + 1


def _take(offered: Sequence[_Entry], room: int) -> list[_Entry]:
    """The entries that fit. Once a write has not, no older one is taken, so that a count stands for the oldest."""
    taken = []
    writes_fit = True
    for entry in offered:
        is_write = isinstance(entry.part, Action) and entry.part.write
        if entry.tokens <= room and (writes_fit or not is_write):
            taken.append(entry)
            room -= entry.tokens
        elif is_write:
            writes_fit = False
    return taken


def _left_out(writes: Sequence[Action], taken: Sequence[_Entry]) -> Sequence[Action]:
    return writes[: len(writes) - sum(isinstance(entry.part, Action) and entry.part.write for entry in taken)]


def _assemble(core: B, taken: Sequence[_Entry], counts: Sequence[Action]) -> B:
    parts = [*counts, *(entry.part for entry in sorted(taken, key=lambda entry: entry.place)), *core.failures]
    kinds = {"facts": Fact, "ids": Record, "actions": Action, "failures": Failure, "attachments": AttachmentRef}
    return core.model_copy(update={name: tuple(p for p in parts if type(p) is kind) for name, kind in kinds.items()})
