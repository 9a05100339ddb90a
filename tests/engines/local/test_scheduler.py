import pickle

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.support.toy_backend import Bench, ToyBackend, hashed
from tokendial.core import GenerationError, Notice, Prefill, Queued, Scores, Scoring, Token


def alone(prompt, max_tokens=8):
    bench = Bench()
    return bench.text(bench.run(prompt, max_tokens))


def test_live_replies_share_each_step():
    bench = Bench()
    for prompt in "abc":
        bench.submit(prompt)
    bench.drain()
    assert [len(batch) for batch in bench.backend.batches] == [3] * 8


def test_a_long_prompt_is_read_in_chunks_while_others_keep_streaming():
    bench = Bench()
    talker = bench.submit("hi", 50)
    bench.step()
    reader = bench.submit("x" * 200)
    bench.step(4)
    assert len(bench.of(talker, Token)) == 5
    assert [event.done for event in bench.of(reader, Prefill)] == [32, 64, 96, 128]


def test_requests_that_arrive_together_compute_their_prefix_once():
    bench = Bench()
    for choice in range(6):
        bench.submit("x" * 100, 1, choice=choice)
    bench.drain()
    assert bench.backend.evaluated == 100 + 5


def test_visitors_who_take_turns_each_keep_their_prefix():
    bench = Bench()
    for name in "abcd":
        bench.run(name * 100, owner=name)
    for name in "abcd":
        again = bench.run(name * 100 + "?", owner=name)
        assert bench.outcome(again).usage.cached_tokens == 100


def test_a_private_cache_shares_only_what_the_app_itself_cached():
    bench = Bench(private_cache=True)
    bench.run("persona. ", prefill_only=True)
    bench.run("persona. my secret", owner="ann")
    cached = {
        owner: bench.outcome(bench.run("persona. my secret", owner=owner)).usage.cached_tokens
        for owner in ("bob", "ann")
    }
    assert cached == {"bob": 9, "ann": 17}


def test_a_cancelled_request_leaves_at_the_next_step_and_the_queue_moves_up():
    bench = Bench(parallel=1)
    first, second, third = (bench.submit(prompt, 100) for prompt in "abc")
    bench.step()
    bench.scheduler.cancel(first)
    bench.step()
    assert bench.outcome(first).reason == "cancelled"
    assert len(bench.of(first, Token)) == len(bench.of(second, Token)) == 1
    assert bench.of(third, Queued) == [Queued(2), Queued(1)]


def test_a_heavy_owner_gives_way_at_once_and_loses_nothing():
    bench = Bench(parallel=4)
    heavy = [bench.submit(f"sweep {cell}", 40, owner="heavy") for cell in range(12)]
    bench.step(3)
    light = bench.submit("hello", owner="light")
    bench.step()
    assert bench.of(light, Token)
    bench.drain()
    assert [bench.text(g) for g in heavy] == [alone(f"sweep {cell}", 40) for cell in range(12)]


AHEAD = {"prefill_only": True, "background": True}


def test_background_reading_gives_way_at_once_and_goes_on_afterwards():
    bench = Bench(parallel=1)
    ahead = bench.submit("x" * 200, **AHEAD)
    bench.step()
    reply = bench.submit("hello", 3)
    bench.step(3)
    assert [sum(len(c.tokens) for c in batch) for batch in bench.backend.batches] == [64, 5, 1, 1]
    assert not bench.of(reply, Queued)
    bench.drain()
    assert not bench.of(ahead, Queued)
    assert bench.backend.evaluated == 200 + 7


def test_a_request_starts_from_what_was_read_in_the_background_so_far():
    bench = Bench()
    ahead = bench.submit("x" * 200, **AHEAD)
    bench.step(2)
    reply = bench.run("x" * 200 + "?")
    assert bench.outcome(reply).usage.cached_tokens == 128
    assert bench.text(reply) == alone("x" * 200 + "?")
    assert bench.outcome(ahead).reason == "length"
    assert bench.backend.evaluated == 201 + 7


def test_a_few_tokens_are_not_read_in_the_background_and_a_cancelled_draft_not_at_all():
    bench = Bench()
    few, cancelled, many = (bench.submit(p, **AHEAD) for p in ("few", "x" * 99, "y" * 50))
    bench.scheduler.cancel(cancelled)
    bench.drain()
    reasons = [bench.outcome(each).reason for each in (few, cancelled, many)]
    assert (reasons, bench.backend.evaluated) == (["length", "cancelled", "length"], 50)


def test_one_visitors_drafts_push_no_conversation_out():
    bench = Bench()
    bench.run("a" * 100, owner="ann")
    for letter in "bcdefghijklm":
        bench.run(letter * 100, owner="bob", **AHEAD)
    assert bench.outcome(bench.run("a" * 101, owner="ann")).usage.cached_tokens == 100


def test_a_full_cache_pauses_a_reply_and_resumes_it():
    bench = Bench(ToyBackend(context=128, capacity=128))
    replies = {prompt: bench.submit(prompt, 100) for prompt in "abc"}
    bench.drain()
    assert any(bench.of(generation, Queued) for generation in replies.values())
    assert all(bench.text(g) == alone(prompt, 100) for prompt, g in replies.items())


def test_a_reply_that_fills_the_context_says_so():
    bench = Bench(ToyBackend(context=32))
    finish = bench.outcome(bench.run("x" * 30, 100))
    assert (finish.reason, finish.usage.completion_tokens) == ("context", 2)


def test_an_error_in_mid_batch_fails_only_its_own_request():
    def poisoned(tokens):
        if tokens[0] == ord("!") and len(tokens) > 3:
            raise RuntimeError("device-side assert")
        return hashed(tokens)

    bench = Bench(ToyBackend(poisoned))
    before, bad, after = (bench.submit(prompt) for prompt in "a!b")
    bench.drain()
    assert isinstance(bench.outcome(bad), GenerationError)
    assert "device-side assert" in str(bench.outcome(bad))
    assert [bench.text(before), bench.text(after)] == [alone("a"), alone("b")]
    assert bench.text(bench.run("c")) == alone("c")


def test_all_nan_logits_fail_with_the_fix_and_some_nan_only_warns():
    def damaged(tokens):
        logits = hashed(tokens)
        logits[: 257 if tokens[0] == ord("!") else 100] = np.nan
        return logits

    bench = Bench(ToyBackend(damaged))
    dead, limping = bench.submit("!"), bench.submit("a", logprobs=2)
    bench.drain()
    assert "--dtype float32" in str(bench.outcome(dead))
    assert [notice.code for notice in bench.of(limping, Notice)] == ["broken_logits"]
    assert all(t.id >= 100 and np.isfinite(t.logprob) for t in bench.of(limping, Token))


def test_a_reply_that_copies_its_prompt_takes_fewer_steps_for_the_same_text():
    passage = "the quick brown fox jumps over a lazy dog. "

    def copier(tokens):
        logits = hashed(tokens)
        if len(tokens) != 75:  # one change of mind, inside a draft
            logits[ord(passage[len(tokens) % len(passage)])] = 50
        return logits

    plain, fast = (Bench(ToyBackend(copier), speculate=on) for on in (False, True))
    assert plain.text(plain.run(passage, 80)) == fast.text(fast.run(passage, 80))
    assert len(fast.backend.batches) < len(plain.backend.batches) / 2


def test_a_reply_that_copies_nothing_drafts_nothing():
    bench = Bench()
    bench.run("abcdefgh", 200)
    assert bench.backend.evaluated == 8 + 199


def test_scores_cover_the_window_even_when_it_was_cached():
    bench = Bench()
    prompt = "abcdefghij" * 20
    bench.run(prompt)
    scored = bench.run(prompt, score=Scoring(last=150, logits=True), prefill_only=True)
    (scores,) = bench.of(scored, Scores)
    assert b"".join(token.piece for token in scores.tokens) == prompt[50:].encode()
    expected = [hashed(list(prompt[:at].encode())) for at in range(50, 200)]
    np.testing.assert_array_equal(scores.logits, expected)


def test_outputs_can_cross_a_process_border():
    bench = Bench()
    told = bench.told[bench.run("abc", logprobs=2, score=Scoring())]
    assert pickle.loads(pickle.dumps(told)) == told


requests = st.tuples(
    st.builds(
        lambda stem, size, tail: stem * size + tail,
        st.sampled_from("ab"),
        st.integers(1, 60),
        st.text("ab", max_size=3),
    ),
    st.integers(1, 30),
    st.sampled_from(["", "ann", "bob"]),
    st.integers(0, 4),
    st.booleans(),
)


@given(
    st.lists(requests, max_size=8),
    st.integers(96, 300),
    st.integers(1, 5),
    st.booleans(),
    st.integers(0, 6),
    st.booleans(),
)
def test_any_traffic_gives_each_request_the_reply_it_would_get_alone(
    traffic, capacity, slots, rewinds, checkpoints, private
):
    backend = ToyBackend(
        context=96, capacity=capacity, slots=slots, batch=32, checkpoints=checkpoints
    )
    backend.rewinds = rewinds
    bench = Bench(backend, parallel=3, private_cache=private)
    sent = []
    for prompt, length, owner, pause, cancel in traffic:
        sent.append(bench.submit(prompt, length, owner=owner))
        bench.step(pause)
        if cancel:
            bench.scheduler.cancel(sent[-1])
    bench.drain()
    for generation, (prompt, length, *_) in zip(sent, traffic, strict=True):
        text, expected = bench.text(generation), alone(prompt, length)
        cancelled = bench.outcome(generation).reason == "cancelled"
        assert text == (expected[: len(text)] if cancelled else expected)
    assert [slot.tokens for slot in bench.scheduler.cache.slots] == backend.held
    assert len(bench.scheduler.cache.checkpoints) <= checkpoints


def recurrent(**options):
    backend = ToyBackend(context=2048, capacity=8192, checkpoints=32)
    backend.rewinds = False
    return Bench(backend, **options)


def test_a_recurrent_model_branches_from_a_checkpoint_within_a_long_reply():
    bench = recurrent()
    first = bench.run("a" * 100, 900)
    ids = [token.id for token in bench.of(first, Token)]
    branch = bench.run("a" * 100, 5, reply_start=ids[:800])
    assert 900 - bench.outcome(branch).usage.cached_tokens <= 256
    assert bench.text(branch) == bench.text(first)[:805]


def test_a_recurrent_model_reads_the_prompt_of_a_sweep_once():
    bench = recurrent(parallel=4)
    sent = [bench.submit("a" * 200, choice=choice) for choice in range(4)]
    bench.drain()
    assert [bench.outcome(one).usage.cached_tokens for one in sent] == [0, 192, 192, 192]


def test_a_recurrent_model_learns_where_prompts_part():
    bench = recurrent()
    sent = [bench.run("a" * 150 + letter * 50) for letter in "bcd"]
    assert [bench.outcome(one).usage.cached_tokens for one in sent] == [0, 0, 150]
