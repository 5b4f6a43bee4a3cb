"""From a command's arguments to an agent and a runtime. Call these outside the event loop: they run the user's file."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from remit.contracts.errors import StoreError, UsageError
from remit.engine.agents.agent import Agent, AnyAgent
from remit.runtime import Runtime, variant_of


class App(NamedTuple):
    agent: AnyAgent
    runtime: Runtime
    module: ModuleType


def load_app(file: str, *, store: str | None = None, model: str | None = None, **options: Any) -> App:
    """The agent that FILE[:NAME] names. The options that are not None override those of the file's own runtime."""
    path, name = _split(file)
    module = _execute(path, store)
    return App(_agent_in(module, path, name), _runtime_of(module, store=store, model=model, **options), module)


def open_runtime(store: str | None, app: str | None = None, *, create: bool = False) -> Runtime:
    """A runtime for a command that runs no agent. A mistyped path is an error rather than a new, empty store."""
    module = _execute(_split(app)[0], store) if app else ModuleType("none")
    if not create and (where := _missing_store(module, store)):
        raise UsageError(f"There is no store at {where}. Name one with --store or REMIT_STORE.")
    return _runtime_of(module, store=store)


def load_team(file: str, store: str | None) -> tuple[AnyAgent, Runtime | None]:
    """For a command that reads a team's runs. There is no runtime if it has never had a store, and none is named."""
    path, name = _split(file)
    module = _execute(path, store)
    agent, missing = _agent_in(module, path, name), _missing_store(module, store)
    if missing and store:
        raise UsageError(f"There is no store at {missing}.")
    return agent, None if missing else _runtime_of(module, store=store)


def _missing_store(module: ModuleType, store: str | None) -> str | None:
    if not store and isinstance(getattr(module, "runtime", None), Runtime):
        return None
    where = store or os.environ.get("REMIT_STORE") or "remit.db"
    return None if "://" in where or Path(where).expanduser().exists() else where


def _split(file: str) -> tuple[Path, str]:
    path, colon, name = file.rpartition(":")
    return (Path(path), name) if colon and name.isidentifier() else (Path(file), "agent")


def _execute(path: Path, store: str | None) -> ModuleType:
    """Run the file as `python` would, with its folder on the path, but not as `__main__`."""
    if not os.path.isfile(path):
        problem = "is a folder" if os.path.isdir(path) else "does not exist"
        raise UsageError(f"{path} {problem}. Give a Python file that defines an agent; `remit init` writes one.")
    source = str(path.resolve())
    is_taken = path.stem in sys.modules or path.stem in sys.stdlib_module_names or not path.stem.isidentifier()
    loader = SourceFileLoader("remit_app" if is_taken else path.stem, source)
    spec = spec_from_loader(loader.name, loader)
    assert spec
    module = sys.modules[loader.name] = module_from_spec(spec)
    sys.path.insert(0, os.path.dirname(source))
    try:
        with redirect_stdout(sys.stderr), _default_store(store):
            loader.exec_module(module)
    except (Exception, SystemExit) as error:
        del sys.modules[loader.name]
        if isinstance(error, StoreError):  # no fault of the file's
            raise
        raise UsageError(f"{path} could not be loaded.\n{account_of(error)}") from error
    return module


@contextmanager
def _default_store(store: str | None) -> Iterator[None]:
    """So that a plain `Runtime()` in the file leaves no stray remit.db when the command names another store."""
    before = os.environ.get("REMIT_STORE")
    if store:
        os.environ["REMIT_STORE"] = store
    try:
        yield
    finally:
        if store and before is None:
            del os.environ["REMIT_STORE"]
        elif store and before is not None:
            os.environ["REMIT_STORE"] = before


def account_of(error: BaseException) -> str:
    """The error, under the lines of the user's own code that led to it."""
    ours = (str(Path(__file__).parent.parent) + os.sep, "<")
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)]
    return "".join([*traceback.format_list(frames[-6:]), *traceback.format_exception_only(error)]).rstrip()


def _agent_in(module: ModuleType, path: Path, name: str) -> AnyAgent:
    if isinstance(agent := getattr(module, name, None), Agent):
        return agent
    problem = f"{name!r} in {path} is a {type(agent).__name__}, not an agent"
    if not hasattr(module, name):
        problem = f"{path} defines no {name!r}"
    agents = [f"{path}:{key}" for key, value in vars(module).items() if isinstance(value, Agent)]
    raise UsageError(f"{problem}. " + (f"Choose one of: {', '.join(agents)}." if agents else "It has no agent at all."))


def _runtime_of(module: ModuleType, **options: Any) -> Runtime:
    changes = {name: value for name, value in options.items() if value is not None}
    if not isinstance(own := getattr(module, "runtime", None), Runtime):
        return Runtime(**changes)
    runtime = variant_of(own, **changes) if changes else own
    vars(module)["runtime"] = runtime  # the file's own tools may use it, and must find the same store
    return runtime
