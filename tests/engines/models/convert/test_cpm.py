import contextlib

import numpy as np
import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st

from tests.support.cpm import RESERVED, checkpoint_bytes, cpm_tensors, vocabulary_text
from tests.support.tiny_models import folder_logits, tiny_model, torch_logits
from tokendial.core.errors import ModelError
from tokendial.engines import open_engine
from tokendial.engines.models.convert.cpm.checkpoint import read_checkpoint
from tokendial.engines.models.convert.cpm.convert import convert_cpm
from tokendial.engines.models.convert.cpm.vocabulary import build_tokenizer, read_vocabulary
from tokendial.engines.models.folder import FolderTokenizer

WORDS = ["a", "ab", "abc", "cd", "bcde", " the", "用户", "：", "AI", "\n", "▁x", "\u2028", '"', "<"]
ALPHABET = "abcdefghijklmnopqrstuvwxyz .*\\[]^-|(\n\0你好▁👍"


def greedy(words, text):
    """The rule, stated plainly."""
    ids = []
    while text:
        word = max((word for word in words if text.startswith(word)), key=len, default="")
        ids += [len(RESERVED) + words.index(word)] if word else [3 + b for b in text[0].encode()]
        text = text[len(word) or 1 :]
    return ids


@pytest.fixture(scope="module")
def original():
    model = tiny_model(vocab_size=len(RESERVED) + len(WORDS), rms_norm_eps=1e-5)
    for parameter in model.parameters():
        parameter.data = parameter.data.half().float()
    return model


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("cpm")


def convert(folder, checkpoint, vocabulary=None, head_size=16):
    (folder / "model.ckpt").write_bytes(checkpoint)
    (folder / "vocabs.txt").write_bytes((vocabulary or vocabulary_text(WORDS)).encode())
    paths = (folder / name for name in ("model.ckpt", "vocabs.txt", "out"))
    convert_cpm(*paths, head_size=head_size, context=256, add_bos=True)
    return folder / "out"


@pytest.fixture(scope="module")
def converted(original, scratch):
    return convert(scratch, checkpoint_bytes(cpm_tensors(original)))


def test_the_converted_model_gives_the_originals_logits(original, converted):
    ids = list(range(1, 270, 5))
    np.testing.assert_array_equal(folder_logits(converted, ids), torch_logits(original, ids))


def test_the_transformers_engine_runs_it_with_the_cpm_prompt(converted, options):
    turns = [("user", "abcde"), ("assistant", "ab"), ("user", "cd")]
    expected = [1, *greedy(WORDS, "用户：abcde<sep>AI：ab<sep>用户：cd<sep>AI：")]
    settings = {"max_tokens": 4, "temperature": 0, "ignore_eos": True}
    with open_engine(f"transformers:{converted}", data_dir=options.data_dir, threads=1) as engine:
        reply = engine.chat([{"role": role, "content": text} for role, text in turns], **settings)
        assert engine.info.prompt_format == "cpm"
    assert (reply.finish.usage.prompt_tokens, reply.finish.usage.completion_tokens) == (
        len(expected),
        4,
    )


def test_both_loaders_match_greedily_and_never_a_reserved_token(converted):
    text = "abcde the 用户：▁x😀<0x41>\u2028\n"
    tokenizer = FolderTokenizer(converted)
    ids = tokenizer.encode(text + "</s><unk>", controls=False)
    assert ids == greedy(WORDS, text + "</s><unk>")
    assert tokenizer.decode(ids) == text + "</s><unk>"
    stock = transformers.AutoTokenizer.from_pretrained(converted)
    assert stock.encode(text) == [1, *greedy(WORDS, text)]


@given(st.lists(st.text(ALPHABET, min_size=1, max_size=4), max_size=80), st.data())
def test_any_vocabulary_is_matched_greedily(words, data):
    text = "".join(data.draw(st.lists(st.sampled_from([*words, *ALPHABET]), max_size=20)))
    tokenizer = build_tokenizer([*RESERVED, *words], add_bos=False)
    assert tokenizer.encode(text).ids == greedy(words, text)


def test_a_wide_and_deep_vocabulary_is_matched_greedily():
    letters = [chr(code) for code in range(0x4E00, 0x4E00 + 90)]
    words = [a + b for a in letters[::2] for b in letters[::3]] + [" " * n for n in range(1, 257)]
    text = "".join(np.random.default_rng(0).choice(letters, 300)) + " " * 700
    tokenizer = build_tokenizer([*RESERVED, *words], add_bos=False)
    assert tokenizer.encode(text).ids == greedy(words, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_vocabulary_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = vocabulary_text(WORDS).replace("\n", " \r\n\r\n") + "# a note\r\n"
    (path := tmp_path / "vocabs.txt").write_bytes(text.encode(encoding))
    assert read_vocabulary(path) == [*RESERVED, *WORDS]


@pytest.mark.parametrize("encoding", ["utf-16", "gb18030"])
def test_a_vocabulary_in_another_encoding_is_refused_and_never_guessed(tmp_path, encoding):
    (path := tmp_path / "vocabs.txt").write_bytes(vocabulary_text(["你好"]).encode(encoding))
    with pytest.raises(ModelError, match=r"vocabs\.txt is not UTF-8"):
        read_vocabulary(path)


def without(name):
    return lambda tensors: {key: value for key, value in tensors.items() if key != name}


def changed(name, change):
    return lambda tensors: tensors | {name: change(tensors.get(name))}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (without("layers.1.ff.w_in.weight"), "layers.1.ff.w_in.weight is missing"),
        (changed("lm_head.weight", np.transpose), "shape of lm_head.weight"),
        (changed("lm_head.weight", lambda value: value[:, 0]), "shape of lm_head.weight"),
        (changed("lm_head.weight", lambda value: value.astype("i1")), "quantised to int8"),
        (changed("lm_head.bias", lambda _: np.ones(2, "f2")), "also holds 'lm_head.bias'"),
    ],
)
def test_a_mismatched_checkpoint_is_named(original, tmp_path, change, message):
    with pytest.raises(ModelError, match=f"model.ckpt.*{message}"):
        convert(tmp_path, checkpoint_bytes(change(cpm_tensors(original))))
    assert {path.name for path in tmp_path.iterdir()} == {"model.ckpt", "vocabs.txt"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"vocabulary": vocabulary_text(WORDS[:-1])}, "has 272 tokens, and the model has 273"),
        ({"vocabulary": vocabulary_text(WORDS)[:-2]}, "Line 273 of .*vocabs.txt.*truncated"),
        ({"vocabulary": "a\nb\n"}, "has 0 tokens"),
        ({"head_size": 128}, "--head-size"),
        ({"head_size": 0}, "--head-size"),
    ],
)
def test_a_mismatched_vocabulary_or_head_size_is_named(original, tmp_path, arguments, message):
    with pytest.raises(ModelError, match=message):
        convert(tmp_path, checkpoint_bytes(cpm_tensors(original)), **arguments)
    assert not (tmp_path / "out").exists()


SHAPES = st.lists(st.integers(0, 3), max_size=3)
TENSORS = st.dictionaries(
    st.text(max_size=6), st.builds(np.ones, SHAPES, st.sampled_from(["<f2", "i1"])), min_size=1
)


@given(TENSORS, st.data())
def test_a_checkpoint_is_read_back_whole_and_refused_when_cut(scratch, tensors, data):
    whole = checkpoint_bytes(tensors)
    (path := scratch / "fuzzed.ckpt").write_bytes(whole)
    read = {name: (tensor.shape, tensor.raw()) for name, tensor in read_checkpoint(path).items()}
    assert read == {name: (value.shape, value.tobytes()) for name, value in tensors.items()}
    path.write_bytes(whole[: data.draw(st.integers(0, len(whole) - 1))])
    with pytest.raises(ModelError, match="is truncated"):
        read_checkpoint(path)


@given(TENSORS, st.integers(0, 60), st.binary(min_size=1, max_size=6))
def test_a_corrupt_checkpoint_is_refused_or_stays_inside_the_file(scratch, tensors, at, junk):
    whole = checkpoint_bytes(tensors)
    (path := scratch / "fuzzed.ckpt").write_bytes(whole[:at] + junk + whole[at + len(junk) :])
    with contextlib.suppress(ModelError):
        assert all(len(tensor.raw()) == tensor.size for tensor in read_checkpoint(path).values())
