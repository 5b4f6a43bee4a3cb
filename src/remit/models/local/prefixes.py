"""Prompts already read, kept so that agents who take turns do not each start again."""

from collections.abc import Callable

_WORTH_COPYING = 64  # tokens: a reply's tail that is about to be rewritten is shorter


class Prefixes:
    """Copies of a KV cache, each under the tokens that it holds. The least recently used go first."""

    def __init__(
        self, save: Callable[[], bytearray], restore: Callable[[bytearray], None], capacity: int = 1 << 30
    ) -> None:
        self._save, self._restore, self._capacity = save, restore, capacity
        self._copies: list[tuple[list[int], bytearray]] = []

    def switch(self, held: list[int], wanted: list[int]) -> tuple[list[int], int]:
        """Make the cache that is nearest to `wanted` the live one. Returns its tokens, and how many of them fit."""
        fitting = common_length(held, wanted)
        nearest = max(self._copies, key=lambda copy: common_length(copy[0], wanted), default=None)
        if len(held) - fitting >= _WORTH_COPYING:
            self._keep(held)
        if nearest and (better := common_length(nearest[0], wanted)) > fitting:
            self._restore(nearest[1])
            self._copies.sort(key=lambda copy: copy is nearest)
            return list(nearest[0]), better
        return held, fitting

    def _keep(self, held: list[int]) -> None:
        self._copies = [copy for copy in self._copies if len(copy[0]) - common_length(copy[0], held) >= _WORTH_COPYING]
        self._copies.append((list(held), self._save()))
        while sum(len(saved) for _, saved in self._copies) > self._capacity:
            del self._copies[0]


def common_length(a: list[int], b: list[int]) -> int:
    return next((index for index, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
