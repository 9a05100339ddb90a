"""Tiny random models of the families whose pictures are more than a row of tokens."""

import numpy as np
import PIL.Image
import pytest

from tests.engines.vision.reference import Reference, distance, scored
from tests.support.tiny_vision import save_vision
from tokendial.core import Message
from tokendial.engines import open_engine

pytestmark = pytest.mark.slow
WORDS = "The quick brown fox doesn't jump, and WE'LL see. " * 3


def noise(seed, size):
    pixels = np.random.default_rng(seed).integers(0, 256, (*size, 3), np.uint8)
    return PIL.Image.fromarray(pixels)


@pytest.mark.parametrize("architecture", ["qwen3_vl", "qwen3_5", "gemma3"])
def test_each_engine_agrees_with_transformers_through_turns_and_branches(architecture, tmp_path):
    folder = save_vision(architecture, tmp_path / "model")
    reference = Reference(folder)
    wide, tall = ((128, 128),) * 2 if architecture == "gemma3" else ((96, 160), (192, 64))
    first = Message("user", WORDS, images=[noise(0, wide)])
    answer = Message("assistant", "A fox.")
    conversations = [
        [first],
        [first, answer, Message("user", "And?", images=[noise(1, tall), noise(2, wide)])],
        [first, answer, Message("user", "And?", images=[noise(1, tall), noise(3, wide)])],
        [first, answer, Message("user", WORDS)],
        [Message("user", WORDS, images=[noise(4, wide)])],
    ]
    one, other = (reference(messages)[1] for messages in conversations[1:3])
    assert distance(one, other) > 0.2  # or the pictures would not matter

    options = {"data_dir": tmp_path, "threads": 1, "context": 512, "dtype": "float32"}
    for spec, tolerance in (f"transformers:{folder}", 1e-3), (f"llama.cpp:{folder}#f32", 0.03):
        with open_engine(spec, **options) as engine:
            for messages in conversations:
                (own_ids, own_rows), (ids, rows) = scored(engine, messages), reference(messages)
                assert own_ids == ids, spec
                assert distance(own_rows, rows) < tolerance, spec
        if architecture == "qwen3_5":  # or the converter takes Qwen's tokenizer, and not the test's
            config = folder / "config.json"
            config.write_bytes(config.read_bytes().replace(b'"qwen3_5"', b'"tiny_qwen3_5"'))
        if architecture == "gemma3":  # mtmd puts no blank lines around a picture
            reference.processor.full_image_sequence = (
                reference.processor.full_image_sequence.strip()
            )
