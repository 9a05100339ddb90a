"""A native fault fails one model's live replies, with the cause, and nothing else."""

import math
import shutil
import signal
import sys
import time

import pytest
import requests
from gguf import GGUFReader
from playwright.sync_api import expect

from tests.support.app import eventually
from tests.support.models import SMALL
from tests.support.processes import model_processes
from tokendial.core import EngineUnavailable, ModelError, Request, Sampling
from tokendial.engines.isolation.crashes import HEALTHY_RUN, Backoff

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these are POSIX signals")
BRIEF = Request("The", Sampling(max_tokens=2, ignore_eos=True))
MAPPED = "from tokendial.engines.local import huge_pages; huge_pages.available = lambda: False"
SLOW_STEPS = """
import time
from tokendial.engines.local.scheduler import Scheduler
Scheduler.step = lambda self, step=Scheduler.step, wait=time.sleep: wait(0.2) or step(self)
"""


def endless(catalog, model=None):
    return catalog.stream(model, Request("The", Sampling(ignore_eos=True)))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("SIGKILL", "memory runs out"),
        pytest.param("SIGSEGV", "segmentation fault", marks=pytest.mark.slow),
        pytest.param("SIGUSR1", r"ended \(SIGUSR1\)", marks=pytest.mark.slow),
    ],
)
def test_live_replies_fail_with_the_cause_and_the_next_request_works(
    make, gguf, in_the_child, fault, cause
):
    in_the_child(SLOW_STEPS)
    catalog = make(gguf, other := str(shutil.copy(gguf, gguf.with_name("other.gguf"))), parallel=1)
    with endless(catalog, other) as bystander:
        running, queued = endless(catalog), endless(catalog)
        [process] = model_processes(gguf)
        process.send_signal(signal.Signals[fault])
        for stream in (running, queued):
            with pytest.raises(EngineUnavailable, match=cause):
                stream.reply()
        assert catalog.admission.streams(catalog.default) == 0
        assert catalog.stream(None, BRIEF).reply().finish.reason == "length"
        assert not bystander.ended


def test_a_vocabulary_with_two_equal_tokens_aborts_only_its_own_process(make, gguf):
    reader = GGUFReader(gguf, "r+")
    tokens = reader.fields["tokenizer.ggml.tokens"]
    spelt = {bytes(tokens.parts[at]): tokens.parts[at] for at in tokens.data}
    spelt[b"b"][0] = ord("a")
    reader.data.flush()
    catalog = make(gguf, shared=True)
    for _ in range(2):
        with pytest.raises(ModelError, match=r"process aborted: .*id_to_token") as failure:
            catalog.load()
    assert "/" not in str(failure.value)
    with pytest.raises(EngineUnavailable, match=r"id_to_token.* 2 times in a row\. Try again in"):
        catalog.load()
    assert catalog.listing().state == "failed"


@pytest.mark.slow
def test_a_mapped_file_that_is_overwritten_is_named_and_then_read_afresh(make, gguf, in_the_child):
    in_the_child(MAPPED)
    catalog, whole = make(gguf), gguf.read_bytes()
    catalog.load()
    gguf.write_bytes(b"")
    with pytest.raises(EngineUnavailable, match="its file is overwritten"):
        catalog.stream(None, BRIEF).reply()
    gguf.write_bytes(whole)
    assert catalog.stream(None, BRIEF).reply().finish.reason == "length"


@pytest.mark.slow
def test_a_process_that_cannot_begin_says_why(make, gguf, in_the_child):
    in_the_child("sys.modules['numpy'] = None")
    catalog = make(gguf)
    for cause in ("aborted: .*numpy", "aborted: .*numpy", "2 times in a row"):
        with pytest.raises(ModelError, match=cause):
            catalog.load()


@pytest.mark.slow
def test_a_model_that_has_run_is_not_given_up_for_a_crash_while_it_loads(make, gguf):
    catalog = make(gguf)
    catalog.load()
    catalog.unload()
    pending = catalog.preload()
    eventually(lambda: model_processes(gguf))[0].kill()
    with pytest.raises(EngineUnavailable, match="was killed"):
        pending.result()
    assert catalog.listing().state == "idle"


@pytest.mark.slow
def test_the_page_keeps_the_text_opens_the_lens_on_it_and_follows_the_wait(
    start_app,
    visit,
    in_the_child,
):
    in_the_child(SLOW_STEPS)
    app = start_app(model=[source := f"llama.cpp:{SMALL}#Q8_0"])
    chat = visit(app.url)
    chat.set_dials(temperature=0)
    chat.send("Write a long story about a fox.")
    expect(chat.answer).to_contain_text("Once upon")
    model_processes(source)[0].kill()
    expect(chat.replies.last).to_contain_text("process was killed")
    chat.button("Tokens").click()
    chat.page.locator(".lab-text.ended .lab-token").first.click()
    expect(chat.page.locator(".lab-lens[data-ready]")).to_be_visible()

    backoff = app.catalog._find(None).backoff
    now = time.monotonic()
    backoff.clock = lambda: now
    backoff.started()
    model_processes(source)[0].kill()
    eventually(backoff.refusal)
    answer = requests.post(f"{app.url}/v1/completions", json={"prompt": "a"}, timeout=60)
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "2")
    chat.send("Are you there?")
    expect(chat.error).to_contain_text("Try again in 2 s")
    expect(chat.view.locator(".td-selector")).to_contain_text("Failed")
    backoff.clock = time.monotonic
    expect(chat.view.locator(".td-selector")).not_to_contain_text("Failed")


@pytest.mark.slow
def test_health_holds_through_one_crash_and_tells_of_several(start_app):
    app = start_app(model=[source := f"llama.cpp:{SMALL}#Q8_0"])

    def crash():
        model_processes(source)[0].kill()
        eventually(lambda: not app.catalog.loaded())
        return requests.get(f"{app.url}/health", timeout=60)

    assert crash().status_code == 200
    body = {"prompt": "1, 2, 3, 4, 5,", "max_tokens": 2, "temperature": 0}
    answer = requests.post(f"{app.url}/v1/completions", json=body, timeout=60)
    assert answer.json()["choices"][0]["text"] == " 6"
    assert "2 times in a row" in crash().json()["reason"]
    eventually(lambda: requests.get(f"{app.url}/health", timeout=60).ok)  # with no request made


def test_the_wait_doubles_up_to_a_limit_and_is_forgotten_after_a_healthy_run():
    backoff, now = Backoff(), [0]
    backoff.clock = lambda: now[0]

    def wait_after(uptime):
        if not math.isnan(uptime):
            backoff.started()
            now[0] += uptime
        backoff.crashed("It crashed.")
        since = now[0]
        while backoff.refusal():
            now[0] += 1
        return now[0] - since

    never_up = math.nan
    assert [wait_after(t) for t in (1, 1, never_up, 1, 1, never_up, 1)] == [0, 2, 4, 8, 16, 30, 30]
    assert [wait_after(t) for t in (HEALTHY_RUN, 1)] == [0, 2]
