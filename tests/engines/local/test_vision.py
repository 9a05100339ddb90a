"""Pictures in the scheduler, on a toy model whose encoder takes as many turns as it is told."""

import pytest

from tests.support.pictures import shape
from tests.support.toy_backend import Bench, ToyBackend
from tokendial.core import Finish, GenerationError, Image, Message, Token
from tokendial.engines.local import vision
from tokendial.engines.local.vision import EncodedImage, Vision

RED, BLUE, BAD = (Image.of(shape(colour, size=(8, 8))) for colour in ("red", "blue", "black"))
TURNS = 5


class ToyVision(Vision):
    placeholder = ord("#")

    def __init__(self):
        self.begun, self.done = [], []

    def spell(self, image):
        return "[" + "#" * 20 + "]"

    def encode(self, image, carry_on):
        self.begun.append(image)
        if not all(carry_on() for _ in range(TURNS)) or image == BAD:
            raise RuntimeError("no good")
        self.done.append(image)
        return EncodedImage(image, size=1)


@pytest.fixture(autouse=True)
def _a_turn_is_one_check(monkeypatch):
    monkeypatch.setattr(vision, "TURN_SECONDS", 0)


def seeing(**options):
    backend = ToyBackend()
    backend.vision = ToyVision()
    bench = Bench(backend, **options)
    bench.prompter.image_tokens = backend.vision
    return bench, backend.vision


def about(*images, text="What is it?", system="A"):
    return [Message("system", system), Message("user", text, images=images)]


def test_another_reply_goes_on_while_a_picture_is_encoded():
    bench, eye = seeing()
    other = bench.submit("Once", max_tokens=50)
    bench.step(2)
    looking, before = bench.submit(about(RED)), len(bench.of(other, Token))
    bench.step(TURNS)
    assert (eye.begun, eye.done) == ([RED], [])
    assert len(bench.of(other, Token)) == before + TURNS
    bench.drain()
    assert isinstance(bench.outcome(looking), Finish)


def test_the_cache_goes_by_a_pictures_content_and_each_is_encoded_once():
    bench, eye = seeing()
    asked = about(RED), about(BLUE), about(RED, text="Why?"), about(BLUE, RED, system="B")
    cached = [bench.outcome(bench.run(messages)).usage.cached_tokens for messages in asked]
    assert cached[2] > cached[1] + 20
    assert eye.begun == [RED, BLUE]


def test_on_a_shared_app_nobody_gets_anothers_encoding():
    bench, eye = seeing(private_cache=True)
    for owner in ("ann", "bob", "ann"):
        bench.run(about(RED, system=owner * len(eye.begun)), owner=owner)
    assert eye.begun == [RED, RED]


def test_a_failure_ends_only_its_own_request_and_a_stop_ends_the_encoding():
    bench, eye = seeing()
    bad, good = bench.submit(about(BAD)), bench.submit(about(RED))
    bench.drain()
    assert isinstance(bench.outcome(bad), GenerationError)
    assert isinstance(bench.outcome(good), Finish)

    stopped = bench.submit(about(BLUE))
    bench.step(3)
    bench.scheduler.cancel(stopped)
    bench.run("Once")
    assert (eye.begun[-1], eye.done) == (BLUE, [RED])


def test_sending_a_draft_goes_on_with_the_encoding_that_it_began():
    bench, eye = seeing()
    draft = bench.submit(about(RED, text="Wh" * 20), prefill_only=True, background=True)
    bench.step(3)
    bench.scheduler.cancel(draft)
    bench.step()
    bench.run(about(RED))
    assert eye.begun == [RED]
