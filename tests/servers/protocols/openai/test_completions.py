import pytest

from tests.support.models import SMALL
from tokendial.servers.protocols.openai import shapes

# The client marks the whole route as deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")

FRANCE, COUNTING = "The capital of France is", "1, 2, 3, 4,"


def complete(client, prompt=FRANCE, **options):
    options = {"model": SMALL, "temperature": 0, "max_tokens": 2} | options
    return client.completions.create(prompt=prompt, **options)


def test_text_is_continued_for_sixteen_tokens_unless_told_otherwise(http):
    body = {"prompt": COUNTING, "temperature": 0, "logprobs": 0}
    reply = shapes.Completion.model_validate(http.post("/v1/completions", json=body).json())
    [choice] = reply.choices
    assert choice.text.startswith(" 5, 6,")
    assert (reply.usage.completion_tokens, choice.finish_reason) == (16, "length")
    assert choice.logprobs.text_offset[0] == len(COUNTING)


def test_each_prompt_of_a_list_gets_its_n_choices_in_order(client, app):
    ids = app.catalog.load().tokenizer.encode(COUNTING, controls=False)
    reply = complete(client, [FRANCE, ids], n=2, echo=True)
    assert [choice.index for choice in reply.choices] == [0, 1, 2, 3]
    texts = [choice.text for choice in reply.choices]
    assert texts == [f"{FRANCE} Paris."] * 2 + [f"{COUNTING} 5"] * 2
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (5 + len(ids), 8)
    assert complete(client, ids).choices[0].text == " 5"


def test_echo_scores_the_prompt_with_offsets_into_the_text(client):
    prompt = "🦩 " + FRANCE
    [choice] = complete(client, prompt, echo=True, logprobs=2).choices
    scores = choice.logprobs
    assert scores.token_logprobs[0] is scores.top_logprobs[0] is None
    assert scores.tokens[0].startswith("bytes:\\xf0")
    for token, offset, logprob, top in list(
        zip(
            scores.tokens,
            scores.text_offset,
            scores.token_logprobs,
            scores.top_logprobs,
            strict=True,
        )
    )[1:]:
        assert token.startswith("bytes:") or choice.text[offset:].startswith(token)
        assert top[token] == logprob < 0

    [scored] = complete(client, choice.text, echo=True, logprobs=0, max_tokens=0).choices
    assert (scored.text, scored.logprobs.tokens) == (choice.text, scores.tokens)
    assert scored.logprobs.token_logprobs[-2:] == pytest.approx(scores.token_logprobs[-2:], abs=0.3)


def test_a_stream_says_the_same(client):
    options = {"echo": True, "logprobs": 1, "max_tokens": 5}
    [whole] = complete(client, COUNTING, **options).choices
    *parts, last = (
        chunk.choices[0] for chunk in complete(client, COUNTING, stream=True, **options)
    )
    assert "".join(part.text for part in parts) == whole.text
    assert [at for part in parts for at in part.logprobs.text_offset] == whole.logprobs.text_offset
    assert (last.text, last.finish_reason) == ("", "length")
