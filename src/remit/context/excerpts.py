"""Cuts the texts of a brief that are too long for its budget. The whole of each stays within reach of `recall`."""

from typing import TypeVar

from remit.context.ledger import Keep
from remit.context.rendering import LONGEST_SENDER, OPENINGS, cut_mark, render, texts_of
from remit.contracts.brief import Brief
from remit.contracts.text import estimate_tokens, head

B = TypeVar("B", bound=Brief)

# A brief is completed before it is known how it will be addressed.
_ADDRESS = estimate_tokens(max(OPENINGS.values(), key=len) + "x" * LONGEST_SENDER + "Your task: ")
_SHORTEST = 8  # tokens of a text, below which cutting saves less than the reference costs


def size_of(brief: Brief) -> int:
    """The tokens of the rendered brief, whatever its kind and sender."""
    text = render(brief, kind="application").partition("\n")[2]
    repeated = brief.request.startswith(brief.goal.rstrip("…")) and brief.goal != brief.reason
    goal = brief.meta.excerpts.get("goal", brief.goal) if repeated else ""  # only a child is shown both
    return _ADDRESS + estimate_tokens(text + goal.replace("\n", "\n> "))


def fit_texts(brief: B, request_ref: str | None, tokens: int, wanted: int, keep: Keep) -> B:
    """`brief` with its longest texts cut, to leave `wanted` tokens of the budget free, or at least 40% of it.

    The request itself is cut. What the sender wrote stays whole for code to read, and a model is shown an excerpt.
    """
    texts = texts_of(brief)
    allowed = tokens - min(wanted, tokens * 2 // 5)

    def capped(cap: int, keep: Keep) -> B:
        cut = {name: start for name, text in texts.items() if (start := head(text, cap + _SHORTEST)) != text}
        refs = {text: keep(text, ()) for text in dict.fromkeys(texts[name] for name in cut)}
        request = head(brief.request, 2 * cap + _SHORTEST)  # the user's words are the last to be cut
        ref = brief.meta.request_ref if request == brief.request else request_ref or keep(brief.request, ())
        meta = {
            "excerpts": {name: head(start, cap) + cut_mark(refs[texts[name]]) for name, start in cut.items()},
            "refs": tuple(refs.values()),
            "request_ref": ref,
            "in_reply_to": _ends(brief.meta.in_reply_to, min(cap // 2, tokens // 8)),
        }
        return brief.model_copy(update={"request": request, "meta": brief.meta.model_copy(update=meta)})

    def fits(cap: int) -> bool:
        return size_of(capped(cap, lambda text, refs: "r999999")) <= allowed

    low, high = (tokens, tokens) if fits(tokens) else (_SHORTEST, tokens)
    while high - low > 1 + low // 16:
        middle = (low + high) // 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return capped(low, keep)


def _ends(text: str, tokens: int) -> str:
    """The start and the end of a message, where its subject and its question are."""
    if head(text, tokens) == text:
        return text
    if tokens < _SHORTEST:
        return ""
    start, end = head(text, tokens // 2 - 1), head(text[-3 * tokens :][::-1], tokens // 2 - 1)[::-1]
    # Whole words only: half of an amount or an identifier is a false one.
    return f"{start.rpartition(' ')[0] or start} … {end.partition(' ')[2] or end}"
