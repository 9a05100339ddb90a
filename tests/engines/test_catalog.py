import asyncio
import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.app import eventually
from tests.support.models import NO_TEMPLATE, SMALL
from tokendial.core import Busy, EngineUnavailable, ModelError, Request, Sampling, UnknownModel
from tokendial.core.errors import NotEnoughMemory, SettingsError
from tokendial.engines.catalog import Catalog
from tokendial.engines.options import CatalogOptions

ENDLESS = Request("Count: 1, 2,", Sampling(ignore_eos=True), owner="ann")
BRIEF = Request("Hello", Sampling(max_tokens=1))


@pytest.fixture
def make(engine_options, request):
    """A process takes a second to start, so only the slow tests give each model its own."""
    is_slow = bool(request.node.get_closest_marker("slow"))
    with contextlib.ExitStack() as stack:

        def make(*models, shared=False, **options):
            usual = engine_options | {"isolate": is_slow}
            settings = CatalogOptions(model=models or [SMALL], **usual | options)
            return stack.enter_context(contextlib.closing(Catalog(settings, shared=shared)))

        yield make


def states(catalog):
    return [listing.state for listing in catalog.listings()]


def test_a_model_with_no_engine_is_offered_on_each_that_can_run_it(make):
    catalog = make(SMALL, "weights.GGUF", f"{SMALL}#q4_0")
    assert [listing.id for listing in catalog.listings()] == [
        f"llama.cpp:{SMALL}",
        f"transformers:{SMALL}",
        "llama.cpp:weights.GGUF",
        f"llama.cpp:{SMALL}#q4_0",
    ]
    assert catalog.resolve(None) == catalog.resolve(SMALL) == f"llama.cpp:{SMALL}"
    assert make(engine="transformers").resolve(SMALL) == f"transformers:{SMALL}"


@pytest.mark.slow
def test_a_model_that_llama_cpp_cannot_convert_moves_to_transformers(make):
    catalog = make(NO_TEMPLATE)
    first_id = catalog.default
    assert catalog.stream(first_id, BRIEF).reply().finish.reason == "length"
    assert catalog.default == catalog.resolve(first_id) == f"transformers:{NO_TEMPLATE}"
    assert states(catalog) == ["ready"]
    with pytest.raises(ModelError, match="Run it as transformers:"):
        make(NO_TEMPLATE, engine="llama.cpp").load()


def test_an_unknown_model_is_refused_with_the_choices(make):
    with pytest.raises(UnknownModel, match=f"offers llama.cpp:{SMALL}"):
        make().stream("gpt-4", BRIEF)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("llamacpp:model.gguf", "no engine 'llamacpp'. Choose from llama.cpp"),
        ("http://127.0.0.1:1/v1", "openai:http://127.0.0.1:1/v1"),
        ("openai:http://me:secret@127.0.0.1:1/v1", "--remote-key"),
        ("llama.cpp:", "names no source"),
    ],
)
def test_a_bad_spec_says_how_to_write_it(make, spec, message):
    with pytest.raises(SettingsError, match=message):
        make(spec)


def test_a_failed_model_is_listed_with_its_cause_and_harms_no_other(make, tmp_path):
    broken = tmp_path / "broken.gguf"
    broken.write_bytes(b"GGUF" + bytes(10))
    catalog = make(f"llama.cpp:{SMALL}", str(broken))
    with pytest.raises(ModelError, match=r"broken\.gguf"):
        catalog.stream(str(broken), BRIEF)
    assert catalog.stream(None, BRIEF).reply().finish.reason == "length"
    assert states(catalog) == ["ready", "failed"]
    assert "broken.gguf" in catalog.listing(str(broken)).detail


def test_unloading_fails_live_streams_and_the_next_request_loads_again(make):
    catalog = make()
    live = catalog.stream(None, ENDLESS)
    catalog.unload()
    with pytest.raises(EngineUnavailable, match="unloaded"):
        live.reply()
    assert catalog.admission.streams(catalog.default) == 0
    assert catalog.stream(None, BRIEF).reply().finish.reason == "length"


@pytest.mark.slow
def test_the_least_recently_used_idle_model_makes_room(make):
    first, second, third = (f"llama.cpp:{SMALL}{tag}" for tag in ("", "#q8_0", "#Q8_0"))
    catalog = make(first, second, third, memory_limit="400MB", parallel=1)
    for model in (first, second, first, third):
        catalog.load(model)
    assert states(catalog) == ["ready", "idle", "ready"]
    with catalog.stream(first, ENDLESS), catalog.stream(third, ENDLESS):
        with pytest.raises(NotEnoughMemory):
            catalog.load(second)
        assert states(catalog) == ["ready", "failed", "ready"]
    eventually(lambda: states(catalog) == ["ready", "idle", "ready"])  # there is room for it now
    with catalog.stream(first, ENDLESS):
        assert states(catalog) == ["ready", "idle", "ready"]


@pytest.mark.parametrize("cause", ["unloaded", "removed", "crowded out"])
def test_nobody_waits_for_a_model_that_is_slow_to_close(make, monkeypatch, cause):
    first, second = (f"llama.cpp:{SMALL}{tag}" for tag in ("", "#q8_0"))
    catalog = make(first, second, memory_limit="200MB", parallel=1)
    engine, closing, closed = catalog.load(second), threading.Event(), threading.Event()
    close = engine.close
    monkeypatch.setattr(engine, "close", lambda: (closing.set(), closed.wait(), close()))
    actions = {
        "unloaded": lambda: catalog.unload(second),
        "removed": lambda: catalog.remove(second),
        "crowded out": lambda: catalog.load(first),
    }
    with ThreadPoolExecutor(2) as threads:
        try:
            acting = threads.submit(actions[cause])
            assert closing.wait(60)
            assert "ready" not in threads.submit(states, catalog).result(30)
        finally:
            closed.set()
    acting.result()


def test_a_model_that_can_never_fit_unloads_nothing(make):
    catalog = make(f"llama.cpp:{SMALL}", f"llama.cpp:{SMALL}#f32", memory_limit="400MB", parallel=1)
    catalog.load()
    with pytest.raises(NotEnoughMemory, match="--memory-limit"):
        catalog.load(f"llama.cpp:{SMALL}#f32")
    assert states(catalog) == ["ready", "failed"]


def test_limits_refuse_at_once_and_lift_when_a_stream_ends(make):
    catalog = make(max_streams=1, parallel=1, max_queue=1)
    mine = catalog.stream(None, ENDLESS)
    with pytest.raises(Busy, match="--max-streams"):
        catalog.stream(None, ENDLESS)
    with catalog.stream(None, Request("Hi", ENDLESS.sampling)):
        with pytest.raises(Busy, match="--max-queue"):
            catalog.stream(None, BRIEF)
        mine.cancel()
        assert mine.reply().finish.reason == "cancelled"
        catalog.stream(None, ENDLESS).cancel()


def test_a_shared_app_caps_replies_and_keeps_prefixes_private(make):
    catalog = make(shared=True, max_reply_tokens=3)
    usages = [
        catalog.stream(None, Request("A secret of mine is", ENDLESS.sampling, owner=owner))
        .reply()
        .finish.usage
        for owner in ("ann", "bob", "ann")
    ]
    assert [(u.completion_tokens, u.cached_tokens) for u in usages] == [(3, 0), (3, 0), (3, 4)]


@pytest.mark.slow
def test_models_that_load_at_once_keep_within_the_limit_together(make):
    models = [f"llama.cpp:{SMALL}{tag}" for tag in ("", "#q8_0", "#Q8_0")]
    catalog = make(*models, memory_limit="200MB", parallel=1)
    for pending in [catalog.preload(model) for model in models]:
        pending.result()
    assert sorted(states(catalog)) == ["idle", "idle", "ready"]


def test_a_model_removed_while_it_loads_is_freed(make):
    catalog = make(f"llama.cpp:{SMALL}", other := f"llama.cpp:{SMALL}#q8_0")
    before = threading.active_count()

    def remove(progress):
        with contextlib.suppress(UnknownModel):
            catalog.remove(other)

    with pytest.raises(EngineUnavailable, match="no longer offered"):
        catalog.load(other, remove)
    assert threading.active_count() <= before


def test_a_crowd_waiting_for_a_model_holds_no_thread_each(make):
    catalog = make()

    async def wait_together():
        asyncio.get_running_loop().set_default_executor(closed := ThreadPoolExecutor())
        closed.shutdown()
        return await asyncio.gather(*(catalog.aload() for _ in range(100)))

    assert set(asyncio.run(wait_together())) == {catalog.loaded()}


def test_a_shared_app_names_no_folder_of_the_host(make, tmp_path):
    catalog = make(str(tmp_path / "a" / "m.gguf"), str(tmp_path / "b" / "m.gguf"), shared=True)
    with pytest.raises(ModelError) as failure:
        catalog.load("m.gguf")
    assert [listing.id for listing in catalog.listings()] == [
        "llama.cpp:m.gguf",
        "llama.cpp:m.gguf-2",
    ]
    assert str(tmp_path) not in f"{failure.value} {catalog.listing().detail}"
