"""GGUF files of kinds that no small published model stands for."""

import gguf
import numpy as np
import pytest

from tests.support.toy_backend import Bench
from tokendial.core import ModelError, Token
from tokendial.engines import EngineOptions, open_engine
from tokendial.engines.llamacpp.backend import LlamaBackend
from tokendial.engines.llamacpp.model import GgufModel
from tokendial.engines.local.cache_plan import CachePlan

WIDTH = 64
SQUARE = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
NORMS = ("attn_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm")


@pytest.fixture
def windowed(tmp_path):
    """A random Gemma 3 with a sliding window of 16 tokens, and no vocabulary."""
    writer = gguf.GGUFWriter(path := tmp_path / "windowed.gguf", "gemma3")
    sizes = {"context_length": 256, "embedding_length": WIDTH, "feed_forward_length": WIDTH}
    sizes |= {"block_count": 2, "head_count": 2, "head_count_kv": 2, "vocab_size": 257}
    sizes |= {"key_length": 32, "value_length": 32, "sliding_window": 16}
    for name, value in {**sizes, "layer_norm_rms_eps": 1e-6, "tokenizer_model": "none"}.items():
        getattr(writer, f"add_{name}")(value)
    shapes = {"token_embd": (257, WIDTH), "output": (257, WIDTH), "output_norm": (WIDTH,)}
    for block in range(2):
        shapes |= {f"blk.{block}.{name}": (WIDTH, WIDTH) for name in SQUARE}
        shapes |= {f"blk.{block}.{name}": (WIDTH,) for name in NORMS}
        shapes |= {f"blk.{block}.attn_{side}_norm": (32,) for side in "qk"}
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        weights = random.normal(0, 0.2, shape) if len(shape) == 2 else np.ones(shape)
        writer.add_tensor(f"{name}.weight", weights.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.mark.parametrize("length", [25, 60], ids=["taken over", "copied"])
@pytest.mark.parametrize(("checkpoints", "cached"), [(0, 0), (16, 52)])
def test_a_window_that_was_overwritten_is_restored_or_read_again(
    windowed, length, checkpoints, cached
):
    plan = CachePlan(context=256, capacity=2048, slots=8, checkpoints=checkpoints)
    options = EngineOptions(threads=1, dtype="float32")
    bench = Bench(LlamaBackend(GgufModel(windowed), plan, options, 0))
    mine, other = list(range(100, 160)), list(range(10))
    bench.run(other, 5)
    first = bench.run(mine, length)
    bench.run(other, 80)
    retry = bench.run(mine, length)
    bench.backend.close()
    assert bench.of(retry, Token) == bench.of(first, Token)
    assert bench.outcome(retry).usage.cached_tokens == cached


def test_a_file_with_no_vocabulary_is_refused(windowed, engine_options):
    with pytest.raises(ModelError, match="no vocabulary"):
        open_engine(f"llama.cpp:{windowed}", **engine_options)


def test_a_very_long_word_is_cut_for_the_regex_but_never_inside_a_control(llama):
    tokenizer, text = llama.tokenizer, "a" * 1020 + "<|im_end|>" + "b" * 30_000
    assert max(map(len, tokenizer._in_parts(text))) < 1100
    ids = tokenizer.encode(text, controls=True)
    assert tokenizer.decode(ids) == text
    assert ids.count(tokenizer.controls["<|im_end|>"]) == 1
