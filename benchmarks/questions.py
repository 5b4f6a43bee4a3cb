"""What a child's question costs under `converse` and `refine`, and how well `auto` chooses between them.

Without arguments, one task with its question at 10% to 90%. With --seed, `auto` on generated tasks.
"""

import argparse
import asyncio
import math
import random
import re
import statistics
from dataclasses import dataclass

from metering import Bill, MeteredModel, prose

from remit import Agent, Limits, Memory, Runtime, ToolError, flow, tool
from remit.testing import call, text_of


@dataclass(frozen=True)
class Step:
    tokens: int  # of its result
    fails: bool = False
    needed: bool = False  # after the answer, so a clean task has to read it again


@dataclass(frozen=True)
class Shape:
    steps: tuple[Step, ...]
    asks_after: int  # steps
    instructions: int = 500  # tokens
    thinking: int = 60  # tokens that the child writes at each step


def script(shape: Shape, strategy: list[str]):
    """The child's replies. In a clean task it first recalls what it still needs, by the references in its brief."""

    def work(numbers):
        return ([prose(shape.thinking), call("read", part=number)] for number in numbers)

    yield from work(range(shape.asks_after))
    request = yield call("ask", question="Which year do you mean?")
    strategy.append("refine" if len(request.messages) == 1 else "converse")
    if strategy == ["refine"]:
        refs = {int(part): ref for ref, part in re.findall(r"(r\d+) read\(part=(\d+)\)", text_of(request))}
        needed = [at for at, step in enumerate(shape.steps[: shape.asks_after]) if step.needed and not step.fails]
        pages = [(refs[at], page + 1) for at in needed for page in range(math.ceil(shape.steps[at].tokens / 2500))]
        if pages:
            yield [call("recall", ref=ref, page=page) for ref, page in pages]
    yield from work(range(shape.asks_after, len(shape.steps)))
    yield prose(200)


async def measure(shape: Shape, on_question: str, *, cached: bool = True) -> tuple[Bill, str]:
    """The bill for the whole task, and the strategy that was used."""

    @tool(effect="read")
    def read(part: int) -> str:
        """Read a part of the archive."""
        if shape.steps[part].fails:
            raise ToolError(prose(60))
        return prose(shape.steps[part].tokens)

    roomy = Memory(tokens=1_000_000)  # so that nothing is compacted
    child = Agent("child", prose(shape.instructions), tools=[read], on_question=on_question, memory=roomy)

    @flow
    async def caller(task, brief):
        asked = await task.delegate(child, "Summarise the archive.")
        return (await asked.send("Last year.")).output

    strategy = []
    replies = script(shape, strategy)

    def reply(request):
        step = replies.send(request if model.bills["child"].calls else None)
        model.requests.clear()
        return step

    model = MeteredModel(reply, reports_cache=cached)
    async with Runtime(":memory:", model=model, limits=Limits(model_calls=1000)) as runtime:
        run = await runtime.run(caller, "Go.")
    assert run.status == "done", run.error
    return model.total, strategy[0]


async def crossover() -> None:
    places = range(10, 100, 10)
    print("Refining's cost, as a share of conversing's. 20 steps, each reading 1,000 tokens.")
    print(f"| Reads still needed | Cache | {' | '.join(f'{place}%' for place in places)} |")
    for label, of_four in [("None", 0), ("Half", 2), ("Three quarters", 3), ("All", 4)]:
        steps = tuple(Step(1000, needed=(0, 2, 1, 3)[at % 4] < of_four) for at in range(20))
        bills = [[(await measure(Shape(steps, at // 5), way))[0] for way in ("refine", "converse")] for at in places]
        for cached in (False, True):
            shares = (f"{refine.cost(cached=cached) / converse.cost(cached=cached):.0%}" for refine, converse in bills)
            print(f"| {label} | {'yes' if cached else 'no'} | {' | '.join(shares)} |", flush=True)


def generate(rng: random.Random) -> Shape:
    def between(least, most):
        return round(math.exp(rng.uniform(math.log(least), math.log(most))))

    size, failing, needed = between(50, 3000), rng.uniform(0, 0.4), rng.random()
    steps = tuple(
        Step(between(size / 3, size * 3), rng.random() < failing, rng.random() < needed) for _ in range(between(4, 40))
    )
    asks_after = max(round(len(steps) * rng.uniform(0.1, 0.9)), 1)
    return Shape(steps, asks_after, instructions=between(100, 4000), thinking=between(10, 400))


async def judge_auto(seed: str, count: int) -> None:
    rng = random.Random(seed)
    excess = {(way, cached): [] for cached in (False, True) for way in ("auto", "converse", "refine")}
    for shape in (generate(rng) for _ in range(count)):
        fixed = {way: (await measure(shape, way))[0] for way in ("converse", "refine")}
        for cached in (False, True):
            bills = fixed | {"auto": (await measure(shape, "auto", cached=cached))[0]}
            best = min(bill.cost(cached=cached) for bill in fixed.values())
            for way, bill in bills.items():
                excess[way, cached].append(bill.cost(cached=cached) / best - 1)
    print("| Strategy | Cache | Mean excess | 95th percentile | Worst | The better choice |")
    for (way, cached), costs in excess.items():
        high, right = statistics.quantiles(costs, n=20)[-1], sum(cost < 1e-3 for cost in costs) / count
        row = f"{statistics.mean(costs):.1%} | {high:.0%} | {max(costs):.0%} | {right:.0%}"
        print(f"| `{way}` | {'yes' if cached else 'no'} | {row} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed")
    parser.add_argument("--shapes", type=int, default=150)
    options = parser.parse_args()
    asyncio.run(judge_auto(options.seed, options.shapes) if options.seed else crossover())
