"""Steps on a machine whose clock is made up: a token takes a millisecond, and more with depth."""

import pytest

from tests.support.toy_backend import Bench, ToyBackend
from tokendial.core import Prefill, Token
from tokendial.engines.local.pacer import STEP_SECONDS


class Timed(ToyBackend):
    def __init__(self, slowness=1):
        super().__init__(context=4096, capacity=16384, batch=512)
        self.slowness = slowness

    def seconds_a_token(self, depth):
        return self.slowness * (1 + depth / 1500) / 1000


def seconds_of_steps(bench):
    while not bench.scheduler.idle:
        before = bench.backend.seconds
        bench.step()
        yield bench.backend.seconds - before


def sizes(bench):
    return [len(chunk.tokens) for batch in bench.backend.batches for chunk in batch]


def test_steps_keep_to_their_time_at_any_depth_and_use_most_of_it():
    bench = Bench(Timed())
    bench.submit("x" * 3900, prefill_only=True)
    steps = list(seconds_of_steps(bench))
    assert max(steps) < 1.1 * STEP_SECONDS
    assert sum(steps) / len(steps) > 0.6 * STEP_SECONDS


def test_a_deep_turn_after_shallow_ones_is_not_taken_for_cheap():
    bench = Bench(Timed())
    bench.run("x" * 3000, prefill_only=True)
    bench.run("y" * 200, prefill_only=True)
    bench.submit("x" * 3500, prefill_only=True)
    assert max(seconds_of_steps(bench)) < STEP_SECONDS


@pytest.mark.parametrize("slowness", [0.01, 1, 3, 100])
@pytest.mark.parametrize("length", [33, 63, 64, 65, 97, 530])
def test_no_piece_of_a_prompt_is_smaller_than_a_grain(slowness, length):
    bench = Bench(Timed(slowness))
    bench.run("y" * 64, prefill_only=True)
    bench.run("x" * length, prefill_only=True)
    assert sum(sizes(bench)) == 64 + length
    assert min(sizes(bench)) >= bench.backend.grain


def test_a_short_prompt_has_the_next_step_to_itself_on_a_slow_machine():
    bench = Bench(Timed(slowness=10))
    bench.submit("x" * 3900)
    bench.step(3)
    newcomer = bench.submit("Hello")
    bench.step()
    assert bench.of(newcomer, Token)
    assert [len(chunk.tokens) for chunk in bench.backend.batches[-1]] == [5]


def test_a_stream_of_short_prompts_does_not_starve_a_long_one():
    bench = Bench(Timed(slowness=10))
    long = bench.submit("x" * 3900)
    bench.step()
    for number in range(20):
        bench.submit(f"{number} is short", 1)
        bench.step()
    assert len(bench.of(long, Prefill)) == 1 + 4
