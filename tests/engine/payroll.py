"""A team to be killed at any moment: nested children, a handoff, parallel forks, approvals and compactions.

Its one write is not idempotent: it appends to a ledger, outside the journal. As a program, this advances one run.
"""

import asyncio
import random
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from remit import Agent, Memory, Runtime, flow, tool
from remit.runtime import journal_of
from remit.testing import ScriptedModel, call, text_of

PAYMENTS = {"north": 7, "south": 7, "west": 2, "bonus": 2}
EXPECTED = sorted([*(f"{who}-{n}" for who, count in PAYMENTS.items() for n in range(1, count + 1)), "closing-1"])
OUTPUT = ["north settled", "south settled", "west settled", "bonus settled"]


def team(ledger, pause=0.0):
    @tool(approval=lambda payment: payment == "bonus-2")
    async def pay(payment: str) -> str:
        await asyncio.sleep(pause * random.random())
        with ledger.open("a") as file:
            file.write(f"{payment}\n")
        await asyncio.sleep(pause * random.random())
        return f"paid {payment}"

    @tool(effect="read")
    async def rules(page: str) -> str:
        await asyncio.sleep(pause * random.random())
        return "A rule of the house. " * 30

    clerk = Agent("clerk", "Pay.", tools=[pay, rules], memory=Memory(tokens=1800))
    desk = Agent("desk", "Route.", handoffs=[Agent("cashier", "Pay.", tools=[pay, rules])])
    manager = Agent("manager", "Delegate.", tools=[desk])

    @flow
    async def payroll(task, brief) -> list[str]:
        async def regions():
            onboarded = await (await task.delegate(clerk, "Get ready")).send("In euros")
            return await onboarded.fork(["Settle north", "Settle south", "Settle west"])

        forks, bonus = await asyncio.gather(regions(), task.delegate(manager, "See to the bonus"))
        await task.step(pay, "closing-1")
        return [child.output for child in (*forks, bonus)]

    return payroll


def reply(request):
    """Depends on the request alone, so it is the same in every process."""
    text = text_of(request)
    if request.agent == "manager":
        return "bonus settled" if "outcome: done" in text else call("desk", goal="Settle bonus")
    if request.agent == "desk":
        return call("handoff_to_cashier", reason="Settle bonus")
    if not (who := next(iter(re.findall(r"Settle (\w+)", text)), None)):
        return "Ready" if "euros" in text else call("ask", question="Which currency?")
    paid = max(map(int, re.findall(rf"paid {who}-(\d+)", text)), default=0)
    if paid == PAYMENTS[who]:
        return f"{who} settled"
    return [call("rules", page=f"{who} {paid}"), call("pay", payment=f"{who}-{paid + 1}")]


async def settle(runtime, ledger):
    """Decide whatever is pending, as an operator with the ledger would. Gives the verdicts on unknown outcomes."""
    verdicts = []
    for request in await runtime.pending():
        if request.kind == "approval":
            await runtime.approve(request.id)
        elif (payment := request.arguments["payment"]) in ledger.read_text().split():
            await runtime.answer(request.id, f"paid {payment}")
            verdicts.append("happened")
        else:
            await runtime.retry(request.id)
            verdicts.append("retried")
    return verdicts


async def kill_repeatedly(folder, kills, seed):
    """Run payrolls until that many processes have been killed. Raises if any goes wrong, and gives counts."""
    rng, counts = random.Random(seed), Counter()
    while counts["kills"] < kills:
        place = folder / str(counts["runs"])
        place.mkdir()
        (ledger := place / "ledger").touch()
        async with Runtime(place / "remit.db") as runtime:
            status = None
            while status != "done":
                counts["kills"] += _run_process(place, rng.uniform(0, 0.15) if counts["kills"] < kills else None)
                counts.update(await settle(runtime, ledger))
                status = next((row.status for row in await journal_of(runtime).runs()), None)
                assert status in (None, "running", "waiting", "done"), (await runtime.get("payroll")).error
            counts["compactions"] += await check(runtime, ledger)
        counts["runs"] += 1
    return counts


async def check(runtime, ledger):
    """No write twice, none lost, and no finished call repeated. Gives the number of compactions."""
    assert (await runtime.get("payroll")).output == OUTPUT
    assert sorted(ledger.read_text().split()) == EXPECTED
    events, finished, steps = await journal_of(runtime).run_events("payroll"), set(), set()
    for event in events:
        if event.kind in ("started", "returned"):
            assert (event.task, event.call) not in finished
            finished |= {(event.task, event.call)} if event.kind == "returned" else set()
        elif event.kind == "replied":
            said = (event.task, event.text, repr([call.arguments for call in event.calls]))
            assert said not in steps
            steps.add(said)
    return sum(event.kind == "compacted" for event in events)


def _run_process(place, lifetime):
    """Whether it was killed at work."""
    command = [sys.executable, __file__, str(place)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        if lifetime is not None:
            time.sleep(lifetime)
            process.kill()
        was_at_work = not process.stdout.read()
    assert process.returncode in (0, -9)
    return was_at_work


async def _main(place):
    async def slowly(request):
        await asyncio.sleep(0.02 * random.random())
        return reply(request)

    runtime, root = Runtime(place / "remit.db", model=ScriptedModel(slowly)), team(place / "ledger", pause=0.01)
    print("ready", flush=True)
    await runtime.run(root, "Run the payroll", run_id="payroll")
    print("stopped", flush=True)


if __name__ == "__main__":
    asyncio.run(_main(Path(sys.argv[1])))
