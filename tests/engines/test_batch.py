import asyncio
import contextlib
import time

import pytest

from tests.support.models import SMALL
from tokendial.core import ContextOverflow, Finish, Message, Request, Sampling, Token
from tokendial.engines.batch import Batch
from tokendial.engines.catalog import Catalog
from tokendial.engines.options import CatalogOptions


@pytest.fixture(scope="module")
def catalog(engine_options):
    options = CatalogOptions(model=[f"llama.cpp:{SMALL}"], max_streams=4, **engine_options)
    with contextlib.closing(Catalog(options, shared=True)) as catalog:
        yield catalog


def batch_of(catalog, texts, tokens):
    dials = Sampling(max_tokens=tokens, ignore_eos=True)
    requests = [Request([Message("user", text)], dials, owner="visitor") for text in texts]
    return Batch(catalog, [(catalog.default, request) for request in requests])


def outcomes(batch, on_token=lambda: None):
    async def read():
        ended = {}
        async for news in batch.news():
            for index, event in news:
                if isinstance(event, Token):
                    on_token()
                elif isinstance(event, Finish | Exception):
                    ended[index] = event
        return ended

    return asyncio.run(read())


def test_a_batch_beyond_the_owners_limit_is_fed_in_and_shares_its_prefill(catalog):
    running = []
    ended = outcomes(
        batch_of(catalog, ["Count."] * 10, 3),
        lambda: running.append(catalog.admission.streams(catalog.default)),
    )
    assert [ended[index].reason for index in range(10)] == ["length"] * 10
    assert max(running) <= 3
    assert sum(end.usage.cached_tokens < end.usage.prompt_tokens - 1 for end in ended.values()) == 1


def test_a_request_that_is_slow_to_submit_keeps_its_place(catalog, monkeypatch):
    submitted, stream = [], catalog.stream

    def slow_for_the_first(model, request):
        text = request.prompt[-1].content
        if text == "One":
            time.sleep(0.2)
        submitted.append(text)
        return stream(model, request)

    monkeypatch.setattr(catalog, "stream", slow_for_the_first)
    outcomes(batch_of(catalog, ["One", "Two", "Three", "Four"], 2))
    assert submitted == ["One", "Two", "Three", "Four"]


def test_a_request_that_fails_leaves_the_others_alone(catalog):
    ended = outcomes(batch_of(catalog, ["Hi", "word " * 2000, "Hi"], 2))
    assert [type(ended[index]) for index in range(3)] == [Finish, ContextOverflow, Finish]


def test_stopping_cancels_what_runs_and_starts_no_more(catalog):
    batch = batch_of(catalog, ["Count."] * 50, 900)
    assert [end.reason for end in outcomes(batch, batch.stop).values()] == ["cancelled"] * 3
    assert catalog.admission.streams(catalog.default) == 0
