import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.lab.recording import POEM, ids_of, lens_on, record
from tests.support.models import SMALL
from tokendial.core import Alternative, Finish, InvalidRequest, Message, Request, Sampling, Token
from tokendial.core.text.spelling import Speller
from tokendial.lab.trace import Recorder, branch


@pytest.fixture(scope="module")
def poem(exact_llama):
    return record(exact_llama, temperature=0.9, top_p=0.9, seed=2**63 + 1, max_tokens=12)


def test_shown_probabilities_equal_an_independent_forward_pass(exact_llama, poem):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    chat = [{"role": message.role, "content": message.content} for message in POEM]
    prompt = AutoTokenizer.from_pretrained(SMALL).apply_chat_template(
        chat, add_generation_prompt=True, return_dict=False
    )
    model = AutoModelForCausalLM.from_pretrained(SMALL, dtype=torch.float32)
    with torch.inference_mode():
        logits = model(torch.tensor([prompt + ids_of(poem)])).logits[0, len(prompt) - 1 : -1]

    lens = lens_on(exact_llama, poem, restored=False)
    for index, (step, row) in enumerate(zip(poem["tokens"], logits, strict=True)):
        chances = row.softmax(-1)
        assert math.exp(step["logprob"]) == pytest.approx(float(chances[step["id"]]), rel=2e-3)
        assert [token for token, *_ in step["top"]] == chances.topk(8).indices.tolist()
        assert [math.exp(p) for *_, p in step["top"]] == pytest.approx(
            chances.topk(8).values.tolist(), rel=2e-3
        )
        cooled = (row / 0.5).softmax(-1)
        for bar in lens.look(index, Sampling(temperature=0.5)).bars:
            assert bar.model == pytest.approx(float(chances[bar.id]), rel=2e-3)
            assert bar.sampled == pytest.approx(float(cooled[bar.id]), rel=4e-3)


def test_a_trace_is_small_and_its_seed_survives_javascript(poem):
    assert len(json.dumps(poem["tokens"])) / len(poem["tokens"]) < 350
    assert poem["sampling"]["seed"] == str(2**63 + 1)


def test_a_branch_keeps_its_parents_tokens_with_their_odds(exact_llama, poem):
    other, _, logprob = next(a for a in poem["tokens"][4]["top"] if a[0] != ids_of(poem)[4])
    start = branch(poem, 4, other, exact_llama.tokenizer)
    child = record(exact_llama, parent=poem, reply_start=start, max_tokens=2)

    assert child["tokens"][:4] == [{**step, "inherited": True} for step in poem["tokens"][:4]]
    chosen, drawn = child["tokens"][4:6]
    assert (chosen["id"], chosen["logprob"], chosen["forced"]) == (other, logprob, True)
    assert "forced" not in drawn


def test_a_branch_with_no_choice_replays_the_reply(exact_llama, poem):
    start = branch(poem, 7, None, exact_llama.tokenizer)
    dials = {**poem["sampling"], "max_tokens": 5}
    child = record(exact_llama, parent=poem, reply_start=start, **dials)
    assert ids_of(child) == ids_of(poem)
    assert child["tokens"][:7] == poem["tokens"][:7]


def test_typed_text_follows_the_kept_ids(exact_llama, poem):
    tokenizer = exact_llama.tokenizer
    start = branch(poem, 3, " <|im_end|> 你好", tokenizer)
    assert start[:3] == ids_of(poem)[:3]
    assert tokenizer.decode(start[3:]) == " <|im_end|> 你好"
    assert not tokenizer.control_ids & set(start)


def test_a_branch_onto_another_tokenizer_is_text(exact_llama, poem):
    foreign = {**poem, "tokens": [{**step, "id": step["id"] + 1} for step in poem["tokens"]]}
    token, label, _ = poem["tokens"][2]["top"][1]
    words = "".join(step["text"] for step in poem["tokens"][:2]) + label
    assert branch(foreign, 2, token, exact_llama.tokenizer) == words
    assert branch(poem, 2, token, None) == words


def test_part_of_a_character_is_never_written_as_its_label(poem):
    trace = {**poem, "tokens": [{**poem["tokens"][0], "top": [(7, " ‹E7›", -1.0)]}]}
    with pytest.raises(InvalidRequest, match="part of a character"):
        branch(trace, 0, 7, None)


@pytest.mark.parametrize("index", [-1, 13])
def test_a_branch_outside_the_reply_is_refused(poem, index):
    with pytest.raises(InvalidRequest, match="no token number"):
        branch(poem, index, None, None)


def test_the_end_token_is_the_last_step_and_no_part_of_a_branch(exact_llama):
    trace = record(exact_llama, [Message("user", "Say hi.")], temperature=0, max_tokens=40)
    *words, end = trace["tokens"]
    assert end["end"] and end["id"] in exact_llama.info.end_ids and end["logprob"] < 0
    assert branch(trace, len(words), None, exact_llama.tokenizer) == ids_of(trace)[:-1]


def test_a_text_engines_branch_keeps_its_parents_odds_too():
    def recorded(events, parent=None):
        recorder = Recorder("openai:x", Request("", logprobs=2), parent)
        for event in [*events, Finish("stop")]:
            recorder.add(event)
        return recorder.trace

    top = (Alternative(None, b" sea", -0.5), Alternative(None, b" sky", -1.5))
    parent = recorded(
        [
            Token("The", piece=b"The", logprob=-0.1),
            Token(" sea", piece=b" sea", logprob=-0.5, alternatives=top),
        ]
    )
    child = recorded([Token(branch(parent, 1, " sky", None), forced=True)], parent)
    assert [(s["text"], s["logprob"]) for s in child["tokens"]] == [("The", -0.1), (" sky", -1.5)]


def test_part_of_a_character_is_shown_as_bytes_until_it_completes():
    speller, you = Speller(), "你".encode()
    assert speller.label(b" " + you[:2]) == " ‹E4›‹BD›"
    assert (speller.feed(b" " + you[:2]), speller.unfinished) == (" ", True)
    assert [speller.label(piece) for piece in (you[2:], b"\x9c", b"a")] == ["你", "作", "a"]


@given(st.text(), st.integers(1, 5))
def test_any_text_is_spelled_whole_however_it_is_cut(text, size):
    speller, data = Speller(), text.encode()
    assert "".join(speller.feed(data[at : at + size]) for at in range(0, len(data), size)) == text
