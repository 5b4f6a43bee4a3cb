"""A GGUF model loaded into llama.cpp: messages to tokens, tokens to text. For one thread at a time."""

import codecs
import ctypes
import logging
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import llama_cpp as lib
import numpy as np
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

from remit.contracts.errors import ModelError
from remit.models.local.prefixes import Prefixes
from remit.models.local.template import Template

_BATCH = 64  # tokens read between two looks at cancellation; on a CPU, larger batches are no faster
_CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


class Llama:
    """Drives llama.cpp's C API, since the high-level class keeps one prefix and runs a grammar over every token."""

    def __init__(self, path: Path, *, context: int, threads: int, temperature: float) -> None:
        logger = logging.getLogger("llama-cpp-python")
        if logger.level == logging.NOTSET:  # at which the library prints hundreds of lines to stderr
            logger.setLevel(logging.CRITICAL + 1)
        lib.llama_backend_init()
        owned = ExitStack()
        weakref.finalize(self, owned.close)

        model = lib.llama_model_load_from_file(bytes(path), lib.llama_model_default_params())
        if not model:
            raise ModelError(f"llama.cpp cannot load {path}: it is damaged, not GGUF, or too new for this build.")
        owned.callback(lib.llama_model_free, model)
        self.context: int = min(context, lib.llama_model_n_ctx_train(model))
        params = lib.llama_context_default_params()
        params.n_ctx = self.context
        params.n_threads = params.n_threads_batch = threads
        params.n_batch = params.n_ubatch = self._batch = 512 if lib.llama_supports_gpu_offload() else _BATCH
        self._state = lib.llama_init_from_model(model, params)
        if not self._state:
            raise ModelError(f"There is not enough memory for {self.context} tokens: give LocalModel less `context`.")
        owned.callback(lib.llama_free, self._state)

        self._vocab: Any = lib.llama_model_get_vocab(model)
        self._size = lib.llama_vocab_n_tokens(self._vocab)
        control = [token for token in range(self._size) if lib.llama_vocab_is_control(self._vocab, token)]
        self._unspeakable = [token for token in control if not lib.llama_vocab_is_eog(self._vocab, token)]
        self._template = self._read_template(lib.llama_model_chat_template(model, None), control, path)
        self._prefixes = Prefixes(self._save, self._restore)
        self._held: list[int] = []  # the tokens in the KV cache
        self._temperature = temperature
        self._random = np.random.default_rng()

    def encode(self, messages: Sequence[tuple[str, str]], opening: str = "") -> list[int]:
        """The tokens of a conversation, up to and including the `opening` of the reply."""
        tokens: list[int] = []
        for piece in self._template.pieces(messages, opening):
            data = piece.encode(errors="replace")
            room = (lib.llama_token * (len(data) + 2))()
            tokens += room[: lib.llama_tokenize(self._vocab, data, len(data), room, len(room), False, True)]
        first = lib.llama_vocab_bos(self._vocab)
        return [first, *tokens] if lib.llama_vocab_get_add_bos(self._vocab) and tokens[0] != first else tokens

    def read(self, tokens: list[int], checkpoint: Callable[[], None]) -> int:
        """Take in a prompt, and return how many of its tokens were already cached. `checkpoint` may raise to stop."""
        self._held, kept = self._prefixes.switch(self._held, tokens)
        kept = min(kept, len(tokens) - 1)  # the last one is read again for its logits
        self._truncate(kept)
        kept = len(self._held)
        for start in range(kept, len(tokens), self._batch):
            checkpoint()
            self._decode(tokens[start : start + self._batch])
        return kept

    def write(self, grammar: str | None = None) -> Iterator[str]:
        """Continue what was read, a token at a time, until the model ends its turn."""
        sampler = lib.llama_sampler_init_grammar(self._vocab, grammar.encode(), b"root") if grammar else None
        if grammar and not sampler:
            raise ModelError("llama.cpp refused the grammar made from a tool's schema.")
        decoder = codecs.getincrementaldecoder("utf-8")("replace")  # a token may end inside a character
        try:
            while not lib.llama_vocab_is_eog(self._vocab, token := self._choose(sampler)):
                if sampler:
                    lib.llama_sampler_accept(sampler, token)
                yield decoder.decode(self._piece(token))
                self._decode([token])
        finally:
            if sampler:
                lib.llama_sampler_free(sampler)

    def odds(self, tokens: list[int]) -> list[float]:
        """The log probability that each of these tokens comes next, given that one of them does."""
        scores = self._scores()[tokens]
        return list(map(float, scores - np.logaddexp.reduce(scores)))

    def _scores(self) -> Any:
        scores = np.ctypeslib.as_array(lib.llama_get_logits_ith(self._state, -1), (self._size,)).copy()
        if self._temperature:  # the highest score after Gumbel noise is a fair draw
            scores += self._temperature * self._random.gumbel(size=self._size)
        return scores

    def _choose(self, sampler: Any) -> int:
        scores = self._scores()
        scores[self._unspeakable] = -np.inf
        if not sampler:
            return int(scores.argmax())
        # The grammar nearly always allows one of the likeliest tokens, and asking about all of them is slow.
        for count in (16, self._size):
            candidates = np.zeros(count, _CANDIDATE)
            candidates["id"] = np.argpartition(scores, -count)[-count:]
            candidates["logit"] = scores[candidates["id"]]
            array = lib.llama_token_data_array(candidates.ctypes.data_as(lib.llama_token_data_p), count, -1, False)
            lib.llama_sampler_apply(sampler, ctypes.byref(array))
            best = candidates[candidates["logit"].argmax()]
            if best["logit"] > -np.inf:
                return int(best["id"])
        raise ModelError("The model has no token that continues this tool call.")

    def _decode(self, tokens: list[int]) -> None:
        array = (lib.llama_token * len(tokens))(*tokens)
        if status := lib.llama_decode(self._state, lib.llama_batch_get_one(array, len(tokens))):
            self._truncate(0)
            raise ModelError(f"llama.cpp failed with status {status}.")
        self._held += tokens

    def _truncate(self, length: int) -> None:
        memory = lib.llama_get_memory(self._state)
        if not lib.llama_memory_seq_rm(memory, 0, length, -1):  # a recurrent model cannot step back
            lib.llama_memory_clear(memory, False)
            length = 0
        self._held = self._held[:length]

    def _save(self) -> bytearray:
        saved = bytearray(lib.llama_state_seq_get_size(self._state, 0))
        lib.llama_state_seq_get_data(self._state, (ctypes.c_uint8 * len(saved)).from_buffer(saved), len(saved), 0)
        return saved

    def _restore(self, saved: bytearray) -> None:
        self._truncate(0)
        data = (ctypes.c_uint8 * len(saved)).from_buffer(saved)
        if not lib.llama_state_seq_set_data(self._state, data, len(saved), 0):
            raise ModelError("llama.cpp failed to restore a cached prompt.")

    def _piece(self, token: int) -> bytes:
        room = ctypes.create_string_buffer(1024)
        length = lib.llama_token_to_piece(self._vocab, token, room, len(room), 0, True)
        return room.raw[:length]

    def _read_template(self, source: bytes | None, control: list[int], path: Path) -> Template:
        def text(token: int) -> str:
            return self._piece(token).decode(errors="replace") if token >= 0 else ""

        if not source:
            raise ModelError(f"{path} has no chat template: choose an instruction-tuned model.")
        first, last = lib.llama_vocab_bos(self._vocab), lib.llama_vocab_eos(self._vocab)
        formatter = Jinja2ChatFormatter(source.decode(), eos_token=text(last), bos_token=text(first))
        return Template(lambda turns: formatter(messages=turns, enable_thinking=False).prompt, map(text, control))
