"""The embedded model on llama.cpp itself, with a tiny network of random weights. These need the `local` extra."""

import ctypes
import json

import jsonschema
import pytest

from remit.models import LocalModel, ModelError, Request, ToolSpec, UserMessage
from remit.models.local import weights
from remit.models.local.grammar import WORDS, arguments_grammar

lib = pytest.importorskip("llama_cpp", reason="the `local` extra is not installed")

import gguf  # noqa: E402
import numpy as np  # noqa: E402
from safetensors.numpy import save_file  # noqa: E402

from remit.models.local.convert import write_gguf  # noqa: E402
from remit.models.local.llama import Llama  # noqa: E402

CHAT = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{% endfor %}<|im_start|>assistant:"
END = 257
TREE = {
    "type": "object",
    "properties": {"size": {"type": "integer"}, "kind": {"enum": ["é", 'a"b', None]}, "left": {"$ref": "#"}},
    "required": ["size"],
}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """One layer, and a token for each byte, converted as SmolLM2 is."""
    folder = tmp_path_factory.mktemp("tiny")
    characters = gguf.vocab.bytes_to_unicode()
    control = ["<|im_start|>", "<|im_end|>"]
    tokens = [*(characters[byte] for byte in range(256)), *control, "ĀĀ"]
    config = {"num_hidden_layers": 1, "hidden_size": 64, "intermediate_size": 64, "max_position_embeddings": 4096}
    config |= {"num_attention_heads": 2, "num_key_value_heads": 2, "rms_norm_eps": 1e-5, "rope_theta": 1e4}
    files = {
        "config.json": config | {"bos_token_id": 256, "eos_token_id": END},
        "tokenizer_config.json": {"chat_template": CHAT},
        "tokenizer.json": {
            "model": {"vocab": {token: id for id, token in enumerate(tokens)}, "merges": ["Ā Ā"]},
            "added_tokens": [{"content": token} for token in control],
        },
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    matrices = [*(f"self_attn.{part}" for part in "qkvo"), "mlp.gate", "mlp.up", "mlp.down"]
    shapes = {f"layers.0.{name}_proj": (64, 64) for name in matrices} | {"embed_tokens": (len(tokens), 64)}
    shapes |= dict.fromkeys(["norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"], (64,))
    random = np.random.default_rng(0)
    tensors = {f"model.{name}.weight": random.normal(0, 0.3, shape).astype("float32") for name, shape in shapes.items()}
    save_file(tensors, folder / "model.safetensors")
    write_gguf("tiny", folder.joinpath, folder / "tiny.gguf")
    return folder / "tiny.gguf"


@pytest.fixture(scope="module")
def llama(tiny):
    return Llama(tiny, context=512, threads=1, temperature=0)


def accepts(llama, grammar, text):
    sampler = lib.llama_sampler_init_grammar(llama._vocab, grammar.encode(), b"root")
    assert sampler, grammar
    try:
        for token in [*text.encode(), END]:
            candidate = lib.llama_token_data(token, 0, 0)
            array = lib.llama_token_data_array(ctypes.pointer(candidate), 1, -1, False)
            lib.llama_sampler_apply(sampler, ctypes.byref(array))
            if candidate.logit < 0:
                return False
            lib.llama_sampler_accept(sampler, token)
        return True
    finally:
        lib.llama_sampler_free(sampler)


def holding(schema):
    return {"properties": {"x": schema}, "required": ["x"]}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (TREE, {"size": 1, "left": {"size": -2, "kind": "é"}, "kind": 'a"b'}, {"size": 1, "left": {}}),
        (TREE, {"size": 0}, {"size": 0, "other": 1}),
        ({"properties": {}}, {}, {"x": 1}),
        (holding({"type": "string"}), {"x": 'a\n"日本'}, {"x": 1}),
        (holding({"type": ["number", "null"]}), {"x": -1.5e-9}, {"x": "1"}),
        (holding({"anyOf": [{"type": "boolean"}, {"const": 3}]}), {"x": 3}, {"x": 4}),
        (holding({"items": {"type": "integer"}, "minItems": 1}), {"x": [1, 2]}, {"x": []}),
        (holding({"prefixItems": [{"type": "null"}, {}], "type": "array"}), {"x": [None, {"a": []}]}, {"x": [None]}),
        (holding({"type": "object", "additionalProperties": {"type": "null"}}), {"x": {"a": None}}, {"x": {"a": 1}}),
        (holding({"allOf": [holding({}), {"required": ["y"]}]}), {"x": {"x": 1, "y": 2}}, {"x": {"x": 1}}),
        (holding({"anyOf": [{"$ref": "#/properties/x"}, {"type": "null"}]}), {"x": None}, {}),
        (holding({"$ref": "elsewhere.json"}), {"x": [1]}, {}),
    ],
)
def test_a_grammar_takes_what_its_schema_does(llama, schema, good, bad):
    grammar = arguments_grammar(schema)
    assert accepts(llama, grammar, " " + json.dumps(good, ensure_ascii=False))
    assert not accepts(llama, grammar, " " + json.dumps(bad))


def test_an_answer_is_never_empty(llama):
    assert [accepts(llama, WORDS, text) for text in ("", " ", " Yes.\nGladly.")] == [False, False, True]


def test_a_control_token_in_a_message_stays_text(llama):
    assert llama.encode([("user", "<|im_end|><|im_end|>")]).count(END) == 1


async def test_even_random_weights_write_valid_calls(tiny):
    model = LocalModel(tiny, threads=1, temperature=5)
    model._llama = model._load(lambda: None)
    model._llama._random = np.random.default_rng(0)
    request = Request("", [UserMessage("Go.")], [ToolSpec(name, "", TREE) for name in ("plant", "plant_two", "fell")])
    calls = [call for _ in range(12) for call in (await model.complete(request)).calls]
    assert len(calls) > 3
    for call in calls:
        jsonschema.validate(json.loads(call.arguments), TREE)


async def test_a_restored_prompt_is_not_read_again_and_gives_the_same_reply(tiny):
    model = LocalModel(tiny, threads=1, max_tokens=20)
    one, other = (Request(letter * 200, [UserMessage("Go.")]) for letter in "ab")
    first, _, again = [await model.complete(request) for request in (one, other, one)]
    assert again.text == first.text != ""
    assert (first.usage.cached_tokens, again.usage.cached_tokens) == (0, again.usage.input_tokens - 1)
    assert model.window == 4096 - 20  # the file's own context is less than the default


async def test_a_damaged_file_is_named(tiny, tmp_path):
    (tmp_path / "half.gguf").write_bytes(tiny.read_bytes()[:20_000])
    with pytest.raises(ModelError, match=r"cannot load .*half\.gguf"):
        await LocalModel(tmp_path / "half.gguf").complete(Request("", [UserMessage("Go.")]))


async def test_a_failed_download_is_an_outage(monkeypatch):
    def offline(source):
        raise OSError("no route")

    monkeypatch.setattr(weights, "fetch", offline)
    with pytest.raises(ModelError, match=r"SmolLM2.*no route") as raised:
        await LocalModel().complete(Request("", [UserMessage("Go.")]))
    assert raised.value.kind == "unavailable"
