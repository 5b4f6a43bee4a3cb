"""`remit replay`."""

import asyncio
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from typer import Option

from remit.cli import options
from remit.cli.figures import count, counted, dollars
from remit.cli.loading import load_app, open_runtime
from remit.cli.output import one_line, print_json, say
from remit.cli.tracing import RunId, find_trace, quote
from remit.contracts.errors import UsageError
from remit.contracts.text import Json, to_json
from remit.engine.agents.agent import AnyAgent
from remit.engine.agents.team import team_of
from remit.insight.trace import usage_json
from remit.models import Model
from remit.models.resolve import resolve_model
from remit.runtime import Runtime, journal_of, model_of, runner_of

if TYPE_CHECKING:
    from remit.insight.replay import Attempt, Recording

_APP = "Use this team's store, and the model and instructions that the receiver has there now."


def replay(
    run: RunId,
    handoff: Annotated[int, Option(metavar="N", help="The crossing, as `remit trace` numbers them.")] = 1,
    change: Annotated[
        list[str] | None, Option("--set", metavar="FIELD=VALUE", help="Change the brief. VALUE is text or JSON.")
    ] = None,
    model: Annotated[str | None, Option("--model", "-m", metavar="MODEL", help="By default the recorded one.")] = None,
    app: Annotated[str | None, Option(metavar="FILE[:NAME]", help=_APP)] = None,
    store: options.Store = None,
    as_json: options.AsJson = False,
) -> None:
    """Run one receiver again from its recorded brief. Tools are not called: their recorded results are served."""
    from remit.insight.replay import Recording

    typed = dict(map(_split, change or ()))
    loaded = load_app(app, store=store) if app else None
    runtime = loaded.runtime if loaded else open_runtime(store)
    team = team_of(loaded.agent) if loaded else {}

    async def both() -> "tuple[Recording, Attempt]":
        journal = journal_of(runtime)
        recording = await Recording.load(journal, await find_trace(journal, run), handoff)
        receiver = team.get(recording.briefed.agent)
        chosen = resolve_model(model) if model else _model_for(recording, receiver, runtime)
        changes = {name: _value_of(text, recording.briefed.brief.get(name)) for name, text in typed.items()}
        return recording, await recording.replay(chosen, changes, _instructions_of(receiver, runtime))

    recording, again = asyncio.run(both())
    original = recording.original()
    is_same = (original.calls, original.ending) == (again.calls, again.ending)
    if as_json:
        attempts = {"recorded": _as_json(original), "replayed": _as_json(again)}
        print_json({"run": recording.briefed.run_id, "receiver": recording.briefed.agent, **attempts, "same": is_same})
        return
    say(f"{recording.briefed.agent} is given:", bold=True)
    quote(again.brief, "  ")
    _print_attempt("Recorded", original)
    _print_attempt("Replayed", again)
    say(f"\nIt did {'the same' if is_same else 'something else'} this time.", bold=True)


def _split(change: str) -> tuple[str, str]:
    name, is_pair, value = change.partition("=")
    if not (is_pair and name.isidentifier()):
        raise UsageError(f"--set takes a field and a value, such as order_id=A-1001, not {change!r}.")
    return name, value


def _value_of(text: str, recorded: object) -> Any:
    """JSON if it can be, but a field that held text stays text: version 1.10 is not the number 1.1."""
    try:
        return msgspec.json.decode(text, type=str | None) if isinstance(recorded, str) else msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return text


def _instructions_of(receiver: AnyAgent | None, runtime: Runtime) -> str | None:
    """As a run would send them: after the policy's redaction."""
    if not (receiver and isinstance(receiver.instructions, str)):
        return None
    redact = runner_of(runtime).redact
    return redact(receiver.instructions) if redact else receiver.instructions


def _model_for(recording: "Recording", receiver: AnyAgent | None, runtime: Runtime) -> Model:
    if receiver:
        return model_of(runtime, receiver.model)
    try:
        return resolve_model(recording.setup.model)
    except UsageError:
        raise UsageError(f"It ran on {recording.setup.model!r}. Say where that is, with --model or --app.") from None


def _as_json(attempt: "Attempt") -> Json:
    return vars(attempt) | {"usage": usage_json(attempt.usage)}


def _print_attempt(title: str, attempt: "Attempt") -> None:
    usage, ending = attempt.usage, attempt.ending
    spent = (
        f"{counted(usage.model_calls, 'model call')}, {count(usage.total_tokens)} tokens, cost {dollars(usage.cost)}"
    )
    say(f"\n{title} on {attempt.model}: {spent}", bold=True)
    for call in attempt.calls:
        result = "no recorded result" if call.result is None else one_line(call.result)
        say(f"  {call.tool} {one_line(to_json(call.arguments))} -> {result}", "yellow" if call.result is None else None)
    if ending.call:
        say(f"  ends with {ending.call.tool} {to_json(ending.call.arguments)}")
    else:
        say(f"  says {to_json(ending.text)}" if ending.how == "reply" else "  does not finish")
