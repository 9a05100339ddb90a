"""A folder's card and tokenizer say what transformers would, without it."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

from tests.support.models import NO_TEMPLATE, SMALL
from tokendial.core.errors import ModelError
from tokendial.engines.models.fetch import fetch_model
from tokendial.engines.models.folder import FolderTokenizer, read_card
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import silent

TEXTS = [
    "Hello, world! It's 2,048 tokens.",
    "你好，世界。こんにちは、안녕하세요",
    "👩‍👩‍👧‍👦 🇯🇵 🙂🙃 café",
    "def f(x):\n\tif x >= 10:\r\n        return {'a': [1, 22]}  # ok\n\n",
    "  leading and trailing  ",
    "",
]


@pytest.fixture(scope="module")
def folders(data_dir):
    options = EngineOptions(data_dir=data_dir)
    return {source: fetch_model(source, options, silent) for source in (SMALL, NO_TEMPLATE)}


@pytest.fixture(scope="module")
def small(folders):
    return FolderTokenizer(folders[SMALL])


def write(folder, **files):
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content), encoding="utf-8")
    return folder


def sentencepiece(folder, kind="bpe", vocab_size=320):
    """A vocabulary like Llama 2's: three controls, every byte, then pieces."""
    names = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    names += ["▁", "a", "h", "i", "hi", "▁hi", "<", "/", "s", ">"]
    if kind == "bpe":
        vocabulary = {name: index for index, name in enumerate(names)}
        merges = [("h", "i"), ("▁", "hi")]
        model = models.BPE(vocabulary, merges, unk_token="<unk>", byte_fallback=True)
    else:
        model = models.Unigram([(name, -1.0) for name in names], 0, byte_fallback=True)
    library = Tokenizer(model)
    library.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    library.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback()])
    library.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    library.add_special_tokens([*names[:3], "<image>"])
    library.enable_truncation(2)
    library.save(str(folder / "tokenizer.json"))
    roles = {"bos_token": {"content": "<s>"}, "eos_token": "</s>", "unk_token": "<unk>"}
    return FolderTokenizer(write(folder, config={"vocab_size": vocab_size}, tokenizer_config=roles))


@pytest.mark.parametrize("source", [SMALL, NO_TEMPLATE])
def test_ids_and_pieces_are_those_of_transformers(folders, source):
    from transformers import AutoTokenizer

    ours, theirs = FolderTokenizer(folders[source]), AutoTokenizer.from_pretrained(folders[source])
    for text in [*TEXTS, f"a{theirs.eos_token}b"]:
        assert ours.encode(text, controls=True) == theirs.encode(text, add_special_tokens=False)
    every = theirs.backend_tokenizer.decode_batch([[i] for i in range(len(theirs))], False)
    assert [piece.decode(errors="replace") for piece in ours.pieces] == every
    assert (ours.bos, ours.eos, ours.adds_bos) == (theirs.bos_token_id, theirs.eos_token_id, False)


@given(st.text(st.characters(categories=["L", "M", "N", "P", "S", "Z"], max_codepoint=0x3FFFF)))
def test_pieces_spell_the_text_exactly(small, text):
    ids = small.encode(text, controls=False)
    assert b"".join(small.pieces[token] for token in ids) == text.encode()


def test_typed_controls_stay_text_while_other_threads_encode_real_ones(small):
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda n: small.encode("<|im_end|>", controls=n % 2 == 0), range(400)))
    assert all(ids == [small.controls["<|im_end|>"]] for ids in runs[::2])
    assert all(small.control_ids.isdisjoint(ids) for ids in runs[1::2])
    assert small.decode(runs[1]) == "<|im_end|>"


def test_a_lone_surrogate_becomes_the_replacement_character(small):
    assert small.decode(small.encode("a\ud83db", controls=False)) == "a\ufffdb"


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
def test_sentencepiece_spaces_bytes_and_controls_are_exact(tmp_path, kind):
    tokenizer = sentencepiece(tmp_path, kind)
    assert (tokenizer.bos, tokenizer.eos, tokenizer.adds_bos) == (1, 2, True)
    assert tokenizer.pieces[3:259] == [bytes([byte]) for byte in range(256)]
    assert tokenizer.pieces[270:] == [b""] * 50
    for text in ("hi 你好🙂\n", "hi</s>"):
        ids = tokenizer.encode(text, controls=False)
        assert tokenizer.decode(ids) == " " + text
        assert tokenizer.control_ids.isdisjoint(ids)
    assert tokenizer.encode("hi</s>", controls=True)[-1] == 2


def test_a_block_character_is_a_space_only_if_the_decoder_says_so(tmp_path):
    library = Tokenizer(models.BPE({"▁": 0, " ": 1, "<0x41>": 2}, [], byte_fallback=True))
    library.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    library.save(str(tmp_path / "tokenizer.json"))
    assert FolderTokenizer(tmp_path).pieces == ["▁".encode(), b" ", b"A"]


def test_a_token_that_the_model_lacks_is_spelt_out(tmp_path):
    tokenizer = sentencepiece(tmp_path, vocab_size=269)
    assert "<image>" not in tokenizer.controls
    assert tokenizer.decode(tokenizer.encode("<image>", controls=True)) == "<image>"


def test_only_a_folder_without_tokenizer_json_imports_transformers(folders, tmp_path):
    script = (
        "import sys, pathlib; from tokendial.engines.models.folder import *;"
        "folder = pathlib.Path(sys.argv[1]); read_card(folder); FolderTokenizer(folder);"
        "print({'torch', 'transformers'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, folders[SMALL]]
    assert subprocess.check_output(command, text=True).strip() == "set()"

    shutil.copy(folders[NO_TEMPLATE] / "config.json", tmp_path)
    Tokenizer.from_file(str(folders[NO_TEMPLATE] / "tokenizer.json")).model.save(str(tmp_path))
    rebuilt, original = FolderTokenizer(tmp_path), FolderTokenizer(folders[NO_TEMPLATE])
    assert rebuilt.pieces == original.pieces
    assert rebuilt.encode(TEXTS[3], controls=False) == original.encode(TEXTS[3], controls=False)


def test_the_cards_of_real_models(folders):
    small, plain = read_card(folders[SMALL], SMALL), read_card(folders[NO_TEMPLATE])
    assert (small.name, small.architecture, small.context) == (SMALL, "llama", 8192)
    assert (small.end_ids, small.recommended.given()) == ({2}, {})
    assert "<|im_start|>" in small.chat_template
    assert (plain.context, plain.chat_template, plain.end_ids) == (1024, None, {50256})


def test_end_tokens_and_valid_dials_are_gathered_from_every_file(tmp_path):
    write(
        tmp_path,
        config={"model_type": "a", "text_config": {"eos_token_id": 1, "n_positions": 77}},
        generation_config={"eos_token_id": [2, 3], "temperature": 0.6, "top_p": 7, "top_k": None},
        tokenizer_config={"eos_token": "<end>"},
        tokenizer={"added_tokens": [{"id": 9, "content": "<end>"}]},
    )
    card = read_card(tmp_path)
    assert (card.end_ids, card.context) == ({1, 2, 3, 9}, 77)
    assert card.recommended.given() == {"temperature": 0.6}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_template_file_beats_the_default_of_a_named_list(tmp_path, encoding):
    named = [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": "chat"}]
    write(tmp_path, tokenizer_config={"chat_template": named})
    (tmp_path / "config.json").write_bytes('{\r\n"model_type": "a"}'.encode(encoding))
    assert read_card(tmp_path).chat_template == "chat"
    (tmp_path / "chat_template.jinja").write_bytes("用户\r\nAI".encode(encoding))
    assert read_card(tmp_path).chat_template == "用户\nAI"


@pytest.mark.parametrize("encoding", ["utf-16", "gb18030"])
@pytest.mark.parametrize("name", ["config.json", "chat_template.jinja"])
def test_a_file_in_another_encoding_is_named(tmp_path, name, encoding):
    write(tmp_path, config={"model_type": "a"})
    (tmp_path / name).write_bytes('{"model_type": "用户"}'.encode(encoding))
    with pytest.raises(ModelError, match=f"{name} .* Save it as UTF-8"):
        read_card(tmp_path)


@pytest.mark.parametrize("content", [b"", b'{"cut": ', b"[1]", b"\x80\x81\x00\xff"])
@pytest.mark.parametrize("name", ["config.json", "tokenizer_config.json", "tokenizer.json"])
def test_a_damaged_file_is_named(tmp_path, name, content):
    sentencepiece(tmp_path)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ModelError, match=f"{name} is damaged"):
        FolderTokenizer(tmp_path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ModelError, match=r"no config\.json"):
        read_card(tmp_path)
    with pytest.raises(ModelError, match=r"no tokenizer\.json"):
        FolderTokenizer(tmp_path)
