import json
import math

import openai
import pytest

from tests.support.app import eventually
from tests.support.models import SMALL
from tests.support.prompts import CHATML, Alphabet, prompter_for
from tokendial.core import ContextOverflow, GenerationError
from tokendial.servers.protocols.openai import shapes

QUESTION = [{"role": "user", "content": "What is the capital of France?"}]


def ask(client, messages=QUESTION, **options):
    options = {"model": SMALL, "temperature": 0, "max_tokens": 10} | options
    return client.chat.completions.create(messages=messages, **options)


def test_models_are_listed_with_the_default_first(client, app):
    first, *_ = client.models.list()
    assert (first.id, first.owned_by) == (f"llama.cpp:{SMALL}", "llama.cpp")
    assert first.max_model_len == app.settings.context
    assert client.models.retrieve(SMALL) == first


def test_a_reply_has_the_documented_shape_and_needs_no_model(http):
    body = {"messages": QUESTION, "temperature": 0, "max_tokens": 8, "logprobs": True}
    reply = shapes.ChatCompletion.model_validate(
        http.post("/v1/chat/completions", json=body).json()
    )
    [choice] = reply.choices
    assert "Paris" in choice.message.content
    assert (choice.finish_reason, reply.model) == ("length", f"llama.cpp:{SMALL}")
    assert reply.usage.completion_tokens == len(choice.logprobs.content) == 8
    assert reply.usage.total_tokens == reply.usage.prompt_tokens + reply.usage.completion_tokens


def test_a_stream_says_the_same_and_ends_with_usage(client):
    whole = ask(client, max_completion_tokens=6)
    *chunks, last = ask(
        client, max_completion_tokens=6, stream=True, stream_options={"include_usage": True}
    )
    choices = [chunk.choices[0] for chunk in chunks]
    assert "".join(c.delta.content or "" for c in choices) == whole.choices[0].message.content
    assert choices[0].delta.role == "assistant"
    assert [c.finish_reason for c in choices] == [None] * (len(choices) - 1) + ["length"]
    assert len({chunk.id for chunk in [*chunks, last]}) == 1
    assert (last.choices, last.usage.completion_tokens) == ([], 6)
    assert last.usage.prompt_tokens_details.cached_tokens == whole.usage.prompt_tokens - 1


def test_a_stream_is_events_then_done(http):
    body = {"messages": QUESTION, "max_tokens": 2, "stream": True}
    response = http.post("/v1/chat/completions", json=body)
    *events, done, end = response.text.split("\n\n")
    assert response.headers["content-type"].startswith("text/event-stream")
    assert (done, end) == ("data: [DONE]", "")
    assert {json.loads(e.removeprefix("data: "))["object"] for e in events} == {
        "chat.completion.chunk"
    }


def test_choices_differ_and_their_prompt_counts_once(client):
    options = {"temperature": 5, "seed": -7, "max_tokens": 4, "extra_body": {"ignore_eos": True}}
    one, three = ask(client, **options), ask(client, n=3, **options)
    texts = [choice.message.content for choice in three.choices]
    assert len(set(texts)) == 3
    assert texts[0] == one.choices[0].message.content
    assert (three.usage.prompt_tokens, three.usage.completion_tokens) == (
        one.usage.prompt_tokens,
        12,
    )

    streamed = ["", "", ""]
    for chunk in ask(client, n=3, stream=True, **options):
        streamed[chunk.choices[0].index] += chunk.choices[0].delta.content or ""
    assert streamed == texts


def test_a_drawn_seed_is_reported_and_gives_the_reply_again(client):
    options = {"temperature": 100, "max_tokens": 4}  # so hot that rounding decides nothing
    first = ask(client, **options).choices[0]
    assert ask(client, seed=first.seed, **options).choices[0].message == first.message


def test_a_stop_string_is_not_shown(client):
    [choice] = ask(client, stop=["", "of Fr"]).choices
    assert (choice.message.content, choice.finish_reason) == ("The capital ", "stop")


def test_logprobs_are_the_models_own_before_any_dial(client, app):
    [banana] = app.catalog.load().tokenizer.encode(" banana", controls=False)
    options = {"logprobs": True, "top_logprobs": 3, "max_tokens": 1}
    [plain] = ask(client, **options).choices[0].logprobs.content
    chunks = ask(client, logit_bias={banana: 100}, temperature=2, stream=True, **options)
    [forced] = [t for c in chunks if c.choices[0].logprobs for t in c.choices[0].logprobs.content]
    assert (forced.token, bytes(forced.bytes)) == (" banana", b" banana")
    assert forced.logprob < -10
    assert forced.top_logprobs[0].token == plain.token == plain.top_logprobs[0].token
    assert math.isclose(forced.top_logprobs[0].logprob, plain.logprob, abs_tol=0.1)
    assert len(forced.top_logprobs) == 3


def test_our_own_dials_and_a_reply_start_apply(client):
    extra = {"top_k": 1, "reply_start": "It is", "banned_words": ["Paris"], "unknown": 1}
    hot = ask(client, temperature=50, max_tokens=4, extra_body=extra).choices[0].message.content
    chunks = ask(client, max_tokens=4, extra_body=extra, stream=True)
    assert hot == "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert hot.startswith("It is ")
    assert "Paris" not in hot


def test_old_turns_can_be_dropped_and_a_reply_can_start_with_ids(client, app):
    start = app.catalog.load().tokenizer.encode("It is", controls=False)
    old = [{"role": "user", "content": "a " * 2000}, {"role": "assistant", "content": "b"}]
    extra = {"overflow": "drop_oldest", "reply_start": start}
    reply = ask(client, [*old, *QUESTION], max_tokens=1, extra_body=extra)
    assert reply.choices[0].message.content.startswith("It is ")
    assert reply.usage.prompt_tokens < 100


def test_content_parts_the_developer_role_and_template_options_reach_the_prompt(client, script):
    template = CHATML + "{{ mood }} {{ enable_thinking }} {{ messages[-1].reasoning_content }}"
    model = script("Hi", prompter=prompter_for(Alphabet(), template))
    parts = [{"type": "text", "text": "One"}, {"type": "text", "text": "Two"}]
    messages = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": parts},
        {"role": "assistant", "content": None, "reasoning_content": "Hm."},
    ]
    extra = {"chat_template_kwargs": {"mood": "calm"}}
    ask(client, messages, reasoning_effort="none", extra_body=extra)
    assert model.prompts[0].startswith(
        "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nOne\nTwo<|im_end|>"
    )
    assert model.prompts[0].endswith("calm False Hm.")


@pytest.mark.parametrize(
    "name", ["thinking_budget", "thinking_token_budget", "reasoning_budget_tokens"]
)
def test_a_thinking_budget_is_taken_under_each_servers_name_for_it(client, script, name):
    model = script("Hi", prompter=prompter_for(Alphabet(), CHATML + "{{ thinking_budget }}"))
    for budget in (77, -1):
        ask(client, extra_body={name: budget})
    assert [prompt.rpartition("\n")[2] for prompt in model.prompts] == ["77", ""]


def test_thinking_comes_as_reasoning_content(client, script):
    script("<think>Hm.</think>\n\nParis")
    message = ask(client).choices[0].message
    assert (message.reasoning_content, message.content) == ("Hm.", "Paris")
    deltas = [chunk.choices[0].delta for chunk in ask(client, stream=True)]
    assert "".join(getattr(delta, "reasoning_content", "") for delta in deltas) == "Hm."


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("n", [1, 2])
def test_a_failure_before_the_first_token_has_its_own_status(client, script, stream, n):
    script("", failure=ContextOverflow(9, 8))
    with pytest.raises(openai.BadRequestError) as raised:
        ask(client, stream=stream, n=n)
    assert raised.value.code == "context_length_exceeded"


@pytest.mark.parametrize("n", [1, 2])
def test_a_failure_in_mid_stream_follows_the_text_so_far(client, script, n):
    script("Par", failure=GenerationError("The engine failed."))
    chunks = iter(ask(client, stream=True, n=n))
    assert [next(chunks).choices[0].delta.content for _ in range(2)] == ["", "Par"]
    with pytest.raises(openai.APIError, match="The engine failed"):
        list(chunks)
    with pytest.raises(openai.InternalServerError, match="The engine failed"):
        ask(client, n=n)


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_cancels_every_choice(client, app, monkeypatch, stream):
    outcomes = []
    monkeypatch.setattr(app.catalog.admission, "observers", [lambda _, end: outcomes.append(end)])
    endless = {"n": 2, "max_tokens": 950, "extra_body": {"ignore_eos": True}}
    if stream:
        with ask(client, stream=True, **endless) as chunks:
            next(iter(chunks))
    else:
        with pytest.raises(openai.APITimeoutError):
            ask(client, timeout=1, **endless)
    eventually(lambda: outcomes and not app.catalog.admission.streams(app.catalog.default))
    assert {outcome.reason for outcome in outcomes} == {"cancelled"}
