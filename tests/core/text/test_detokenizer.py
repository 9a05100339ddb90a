from hypothesis import given
from hypothesis import strategies as st

from tests.support.prompts import Alphabet
from tokendial.core.text.detokenizer import Detokenizer

TOKENS = Alphabet("<think>", "<|end|>")
LACKING = frozenset(b"\x04\x06\x13\x14\x16\x1d\xf1\xf2")
"""The bytes of UTF-8 for which the real vocabulary has no token."""


def stream(tokenizer, ids, **options):
    detokenizer = Detokenizer(tokenizer, **options)
    return [detokenizer.feed(token) for token in ids]


@given(text=st.text() | st.text("汉字👩‍👩‍👧é a\n\0\ufffd\x04\U00040000"))
def test_a_real_vocabulary_streams_any_text_back(llama, text):
    ids = llama.tokenizer.encode(text, controls=False)
    spelt = "".join(character for character in text if LACKING.isdisjoint(character.encode()))
    assert "".join(stream(llama.tokenizer, ids)) == spelt


@given(st.text())
def test_each_character_comes_with_its_last_byte(text):
    expected = [shown for c in text for shown in [""] * (len(c.encode()) - 1) + [c]]
    assert stream(TOKENS, text.encode()) == expected


@given(st.binary())
def test_bytes_that_form_no_character_are_never_shown(data):
    assert "".join(stream(TOKENS, data)) == data.decode(errors="ignore")


def test_control_tokens_are_hidden_unless_kept_or_asked_for():
    ids = TOKENS.encode("<think>a<|end|>", controls=True)
    assert "".join(stream(TOKENS, ids)) == "a"
    assert "".join(stream(TOKENS, ids, keep=["<think>"])) == "<think>a"
    assert "".join(stream(TOKENS, ids, skip_controls=False)) == "<think>a<|end|>"


def test_only_the_space_that_sentencepiece_adds_is_dropped():
    spaced = Alphabet()
    spaced.adds_space = True
    assert "".join(stream(spaced, b" a b", starts_text=True)) == "a b"
    assert "".join(stream(spaced, b" a b")) == " a b"
    assert "".join(stream(TOKENS, b" a b", starts_text=True)) == " a b"
