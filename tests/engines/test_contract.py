"""What every engine promises. Each runs the real 135M model, the remote ones on real servers."""

import asyncio

import httpx
import pytest

from tests.engines.peers.fixtures import KEY
from tests.engines.peers.programs import CONTEXT, eventually
from tokendial.core import Message, Request, Sampling
from tokendial.core.dials import DIALS
from tokendial.core.errors import ContextOverflow, GenerationTimeout, InvalidRequest
from tokendial.core.events import Finish, Started, Token
from tokendial.core.reply import Reply

ENGINES = [
    "llama",
    "exact_transformers",
    "openai_llama_server",
    "openai_lmdeploy",
    "lmdeploy_pipeline",
    "lmdeploy_server",
    "triton_vllm",
    "triton_tensorrt",
]
CAPITAL = [Message("user", "Name the capital of France.")]
CAPITAL_TOKENS = 36
COUNTING = "1, 2, 3, 4, 5,"
ENDLESS = 900


@pytest.fixture(scope="module", params=ENGINES)
def engine(request):
    return request.getfixturevalue(request.param)


def greedy(prompt, **dials):
    return Request(prompt, Sampling(temperature=0, **dials))


def test_a_reply_streams_between_one_start_and_one_finish(engine):
    first, *middle, last = engine.stream(greedy(CAPITAL, max_tokens=30))
    tokens = [event for event in middle if isinstance(event, Token)]
    assert isinstance(first, Started)
    assert first.sampling.seed is not None
    assert not any(isinstance(event, Started | Finish) for event in middle)
    assert [token.text for token in tokens[:4]] == ["The", " capital", " of", " France"]
    assert "".join(token.text for token in tokens) == "The capital of France is Paris."
    assert (last.reason, last.stop) == ("stop", None)
    assert last.usage.prompt_tokens == CAPITAL_TOKENS
    assert last.usage.completion_tokens in (7, 8)  # a server may leave its end token out
    assert 0 < last.timings.first_token <= last.timings.total


def test_the_token_limit_ends_a_reply_and_is_counted_exactly(engine):
    reply = engine.stream(greedy(COUNTING, max_tokens=5)).reply()
    assert (reply.text, reply.finish.reason) == (" 6, 7", "length")
    assert (reply.finish.usage.prompt_tokens, reply.finish.usage.completion_tokens) == (14, 5)


@pytest.mark.parametrize(
    ("stop", "text"), [("7, 8", " 6, "), ("7", " 6, "), ("6, 9", " 6, 7, 8,")], ids=str
)
def test_text_ends_just_before_a_stop_string(engine, stop, text):
    reply = engine.stream(greedy(COUNTING, stop=[stop, "never"], max_tokens=9)).reply()
    ending = ("length", None) if stop == "6, 9" else ("stop", stop)
    assert (reply.text, reply.finish.reason, reply.finish.stop) == (text, *ending)
    assert reply.finish.usage.completion_tokens >= 5


def test_a_stop_string_may_begin_inside_a_token(engine):
    reply = engine.stream(greedy(CAPITAL, stop="ital of", max_tokens=20)).reply()
    assert (reply.text, reply.finish.stop) == ("The cap", "ital of")


def test_characters_of_several_tokens_arrive_whole(engine):
    reply = engine.stream(greedy("你好，世界。" * 3, max_tokens=4)).reply()
    assert (reply.text, reply.finish.usage.completion_tokens) == ("你好", 4)


def test_cancelling_keeps_the_text_and_stops_the_model(engine, journal, request):
    seed = 4242
    stream, reply = engine.stream(greedy(COUNTING, max_tokens=ENDLESS, seed=seed)), Reply()
    for event in stream:
        reply.add(event)
        if len(reply.tokens) == 3:
            stream.cancel()
    assert reply.text.startswith(" 6,")
    assert reply.finish.reason == "cancelled"
    generated = reply.finish.usage.completion_tokens
    if engine.info.id.startswith(("lmdeploy", "triton")) or "lmdeploy" in request.node.name:
        generated = journal(seed)["generated"]
    elif engine.info.id.startswith("openai"):
        generated = generated_by_llama_server(request.getfixturevalue("llama_server_url"), seed)
    assert 3 <= generated < ENDLESS


def generated_by_llama_server(url, seed):
    def idle_slot():
        slots = httpx.get(f"{url}/slots", headers={"Authorization": f"Bearer {KEY}"}).json()
        ours = [slot for slot in slots if slot.get("params", {}).get("seed") == seed]
        return not ours[0]["is_processing"] and ours[0]

    return eventually(idle_slot)["next_token"][0]["n_decoded"]


def test_cancelling_at_once_still_gives_a_start_and_a_finish(engine):
    stream = engine.stream(greedy(COUNTING, max_tokens=ENDLESS))
    stream.cancel()
    events = list(stream)
    assert isinstance(events[0], Started)
    assert events[-1].reason == "cancelled"


def test_a_timeout_fails_only_its_own_request(engine):
    with pytest.raises(GenerationTimeout):
        engine.generate(COUNTING, temperature=0, max_tokens=ENDLESS, timeout=0.01)
    assert engine.generate(COUNTING, temperature=0, max_tokens=2).text == " 6"


def test_replies_that_run_together_stay_apart(engine):
    prompts = [COUNTING, "a, b, c, d, e,", "10, 20, 30, 40,"]
    replies = asyncio.run(engine.agenerate(prompts, temperature=0, max_tokens=2))
    assert [reply.text for reply in replies] == [" 6", " f,", " 5"]


def test_a_seed_repeats_a_reply_and_each_choice_differs(engine):
    def story(**options):
        return engine.generate("Once", temperature=1.5, top_k=50, max_tokens=6, **options).text

    story(seed=1)  # from here on the prompt is cached, which moves logits by rounding
    assert story(seed=1) == story(seed=1) != story(seed=1, choice=1)


def test_a_reply_continues_its_forced_start(engine):
    reply = engine.chat(CAPITAL, reply_start="It is the city of", temperature=0, max_tokens=1)
    assert reply.text == "It is the city of Paris"
    assert [token.forced for token in reply.tokens][-2:] == [True, False]


def test_a_prompt_format_can_be_asked_for(engine):
    reply = engine.chat(CAPITAL, prompt_format="alpaca", temperature=0, max_tokens=12)
    assert reply.started.prompt.endswith("### Response:\n\n")
    assert "Paris" in reply.text


def test_log_probabilities_are_right_where_declared(engine):
    if reason := engine.info.why_not("logprobs"):
        with pytest.raises(InvalidRequest, match=reason):
            engine.chat(CAPITAL, logprobs=3)
        return
    token = engine.chat(CAPITAL, logprobs=3, temperature=0, max_tokens=2).tokens[1]
    assert token.piece == token.alternatives[0].piece == b" capital"
    assert -0.5 < token.logprob == token.alternatives[0].logprob <= 0
    chances = [other.logprob for other in token.alternatives]
    assert len(chances) == 3
    assert chances == sorted(chances, reverse=True)


def test_a_prompt_that_does_not_fit_is_refused_with_the_sizes(engine):
    with pytest.raises(ContextOverflow) as refusal:
        engine.chat("word " * 2 * CONTEXT)
    assert refusal.value.size > 2 * CONTEXT
    assert refusal.value.limit == CONTEXT


def test_old_turns_are_dropped_when_that_is_asked_for(engine):
    old = [Message("user", "word " * 2 * CONTEXT), Message("assistant", "Yes.")]
    reply = engine.chat([*old, *CAPITAL], overflow="drop_oldest", temperature=0, max_tokens=2)
    assert [(notice.code, notice.count) for notice in reply.notices] == [("dropped_messages", 2)]
    assert reply.text == "The capital"


def test_a_dial_is_honoured_or_refused_by_name(engine):
    assert {"temperature", "top_p", "max_tokens", "seed", "stop"} <= engine.info.dials <= {*DIALS}
    for dial, value in {"ngram_penalty": 1.5, "presence_penalty": 1, "mirostat": 2}.items():
        if dial not in engine.info.dials:
            with pytest.raises(InvalidRequest) as refusal:
                engine.chat(CAPITAL, **{dial: value})
            assert refusal.value.field == dial
    assert engine.generate(COUNTING, temperature=2, top_k=1, max_tokens=3).text == " 6,"
    assert engine.generate(COUNTING, temperature=2, top_p=0, max_tokens=3).text == " 6,"
    penalised = engine.generate(COUNTING, temperature=0, repetition_penalty=50, max_tokens=3)
    assert "," not in penalised.text


@pytest.mark.parametrize("engine", ["llama", "lmdeploy_pipeline", "triton_vllm"], indirect=True)
def test_a_tool_call_is_read_where_the_prompt_is_ours(engine):
    tool = {"name": "weather", "parameters": {"type": "object"}}
    start = '<tool_call>\n{"name": "weather", "arguments": {"city": "Paris"}}'
    reply = engine.chat(CAPITAL, tools=[tool], reply_start=start, temperature=0, max_tokens=1)
    assert "weather" in reply.started.prompt
    assert [(c.name, c.arguments) for c in reply.tool_calls] == [("weather", '{"city": "Paris"}')]


def test_broken_text_does_no_harm(engine):
    assert engine.chat("a\ud800b\0c", max_tokens=1).finish.reason in ("length", "stop")
