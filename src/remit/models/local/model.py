"""`LocalModel`: one worker thread that loads the weights when first asked, and answers requests in turn."""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from remit.contracts.errors import ModelError, UsageError
from remit.contracts.messages import Reply, Request
from remit.models.local import weights
from remit.models.local.turn import LoadedModel, Turn

_MOST_THREADS = 16  # beyond this, memory bandwidth is the limit and threads only wait for each other


class LocalModel:
    """A GGUF model that runs in this process. It needs the `local` extra.

    Args:
        source: A path to a .gguf file, or ORG/REPO/FILE.gguf on Hugging Face. By default, SmolLM2-1.7B-Instruct.
        context: The most tokens that a request and its reply hold together.
        max_tokens: The most tokens in one reply.
        temperature: At 0 the likeliest token is always chosen.
        threads: By default, one for each core that this process may use.
    """

    def __init__(
        self,
        source: str | os.PathLike[str] | None = None,
        *,
        context: int = 8192,
        max_tokens: int = 1024,
        temperature: float = 0.0,
        threads: int | None = None,
    ) -> None:
        self._source = None if source is None else os.fspath(source)
        if self._source is not None:
            weights.check_source(self._source)
        if not 0 < max_tokens < context:
            raise UsageError(f"max_tokens ({max_tokens}) must be above 0 and below context ({context}).")
        if temperature < 0 or (threads is not None and threads < 1):
            raise UsageError("temperature must be at least 0, and threads at least 1.")
        self.name = "local" if source is None else f"local:{self._source}"
        self.window = context - max_tokens
        self._context, self._max_tokens, self._temperature = context, max_tokens, temperature
        self._threads = threads or min(_cores(), _MOST_THREADS)
        self._worker = ThreadPoolExecutor(1, "remit-local")
        self._llama: LoadedModel | None = None

    async def complete(self, request: Request) -> Reply:
        loop = asyncio.get_running_loop()
        abandoned = threading.Event()

        def checkpoint() -> None:
            if abandoned.is_set() or loop.is_closed():
                raise CancelledError

        def deliver(text: str) -> None:
            if request.on_text and not abandoned.is_set():
                request.on_text(text)

        def stream(text: str) -> None:
            loop.call_soon_threadsafe(deliver, text)

        # A copy, since the caller's list may grow while this request waits for its turn.
        queued = replace(request, messages=tuple(request.messages), on_text=request.on_text and stream)
        try:
            return await loop.run_in_executor(self._worker, self._answer, queued, checkpoint)
        finally:
            abandoned.set()

    def _answer(self, request: Request, checkpoint: Callable[[], None]) -> Reply:
        turn = Turn(request, checkpoint)  # first, so that a request it refuses costs no download
        self._llama = self._llama or self._load(checkpoint)
        return turn.take(self._llama, self.window)

    def _load(self, checkpoint: Callable[[], None]) -> LoadedModel:
        if find_spec("llama_cpp") is None:
            raise ModelError("The embedded model needs the `local` extra: pip install '.[local]'")
        from remit.models.local.llama import Llama

        path = self._fetch(checkpoint)
        llama = Llama(path, context=self._context, threads=self._threads, temperature=self._temperature)
        if llama.context < self._context:  # it was trained on less than was asked for
            self.window = llama.context - min(self._max_tokens, llama.context // 2)
        return llama

    def _fetch(self, checkpoint: Callable[[], None]) -> Path:
        """A download cannot be interrupted, so it gets a thread that neither cancellation nor exit waits for."""
        fetched: Future[Path] = Future()

        def fetch() -> None:
            try:
                fetched.set_result(weights.fetch(self._source))
            except Exception as error:
                fetched.set_exception(error)

        threading.Thread(target=fetch, name="remit-local-fetch", daemon=True).start()
        while not wait([fetched], timeout=0.1).done:
            checkpoint()
        if error := fetched.exception():
            what = f"{self._source} is not a file here, and Hugging Face did not supply it"
            what = what if self._source else f"Cannot download and convert {weights.DEFAULT_REPO}"
            raise ModelError(f"{what}: {error}", "unavailable") from error
        return fetched.result()

    def __repr__(self) -> str:
        return f"LocalModel({self._source!r})"


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
