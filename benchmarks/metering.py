"""A scripted model with a provider's bill: for the benchmarks that count tokens."""

from collections import defaultdict
from dataclasses import dataclass

from remit.contracts.text import estimate_tokens, to_json
from remit.models import Usage
from remit.testing import ScriptedModel

CACHED, OUTPUT = 0.1, 4  # prices, where a fresh input token costs 1
SENTENCE = "The committee reviewed the quarterly figures and found nothing that needed further attention. "


def prose(tokens: float) -> str:
    return (SENTENCE * (int(tokens) * 3 // len(SENTENCE) + 1))[: int(tokens) * 3]


@dataclass
class Bill:
    calls: int = 0
    read: int = 0
    repeated: int = 0  # of those read: the prefix that an earlier request had too
    written: int = 0

    @property
    def tokens(self) -> int:
        return self.read + self.written

    def cost(self, *, cached: bool) -> float:
        return self.read - cached * (1 - CACHED) * self.repeated + OUTPUT * self.written

    def __add__(self, other: "Bill") -> "Bill":
        return Bill(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))


class MeteredModel(ScriptedModel):
    """Its cache holds every earlier request for ever, and matches whole messages from the start."""

    def __init__(self, script, *, reports_cache: bool = True) -> None:
        super().__init__(script)
        self.bills = defaultdict(Bill)  # by agent
        self._reports_cache, self._seen = reports_cache, set()

    @property
    def total(self) -> Bill:
        return sum(self.bills.values(), Bill())

    async def complete(self, request):
        reply = await super().complete(request)
        parts = [request.instructions + to_json(request.tools)]
        parts += [
            it.text + to_json(calls) if (calls := getattr(it, "calls", ())) else it.text for it in request.messages
        ]
        bill, prefix = Bill(calls=1, written=reply.usage.output_tokens), 0
        for part in parts:
            prefix, size = hash((prefix, part)), estimate_tokens(part)
            bill.read += size
            bill.repeated += size * (prefix in self._seen)
            self._seen.add(prefix)
        self.bills[request.agent] += bill
        reply.usage = Usage(bill.read, bill.written, bill.repeated * self._reports_cache)
        return reply
