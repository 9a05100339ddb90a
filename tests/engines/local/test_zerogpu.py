"""The real `spaces` package and its forked worker, with a stand-in for the GPU-lending service."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.support import venvs
from tests.support.app import DEFAULTS
from tests.support.models import SMALL
from tokendial.core.dials import Sampling
from tokendial.core.events import Token
from tokendial.core.messages import Message
from tokendial.core.request import Request

pytestmark = pytest.mark.slow


class DeviceApi(BaseHTTPRequestHandler):
    def do_POST(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        self.server.calls.append((url.path, query))
        visitor = query.get("token")
        status, body = 200, {"nvidiaIndex": 0, "nvidiaUUID": "gpu", "allowToken": "allowed"}
        body["idle"] = visitor != "late"
        if visitor == "spent":
            status, body = 429, {"left": 3, "wait": 600}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def space(engine_options, tmp_path_factory):
    """What the script saw, and the calls that it made to the service."""
    folder = tmp_path_factory.mktemp("zerogpu")
    (folder / "cgroup").write_text("0::/\n")
    options = DEFAULTS | {"model": [f"transformers:{SMALL}"], "engine": "transformers"}
    options |= {"device": "cpu", "dtype": "float32", "store_conversations": False}
    with ThreadingHTTPServer(("127.0.0.1", 0), DeviceApi) as service:
        service.calls = []
        threading.Thread(target=service.serve_forever, args=[0.01], daemon=True).start()
        environment = venvs.environment(
            SPACES_ZERO_GPU="true",
            SPACES_ZERO_DEVICE_API_URL=f"http://127.0.0.1:{service.server_port}",
            ZEROGPU_PROC_SELF_CGROUP_PATH=folder / "cgroup",
            ZEROGPU_OFFLOAD_DIR=folder / "tensors",
            ZEROGPU_MMAP_AUTOPRUNE_PATTERN="nothing",  # or it deletes weights from the hub's cache
        )
        script = Path(__file__).with_name("zerogpu_space.py")
        arguments = json.dumps(options | engine_options, default=str)
        output = venvs.run(sys.executable, "-P", script, arguments, env=environment, cwd=folder)
        service.shutdown()
    (line,) = [line for line in output.splitlines() if line.startswith('{"pid"')]
    return json.loads(line), service.calls


def test_replies_from_the_forked_worker_are_those_of_the_ordinary_engine(space, exact_transformers):
    def ordinary(text):
        request = Request([Message("user", text)], Sampling(temperature=0, max_tokens=6))
        events = exact_transformers.stream(request)
        return [event.id for event in events if isinstance(event, Token) and event.id is not None]

    seen, calls = space
    assert seen["batch"] == [ordinary("Name a fruit."), ordinary("Count.")]
    assert seen["again"] == seen["batch"][0]
    workers = {int(query["pid"]) for path, query in calls if path == "/allow"}
    assert workers
    assert seen["pid"] not in workers


def test_the_space_reports_first_and_each_call_is_charged_to_its_visitor(space):
    _, calls = space
    assert calls[0][0] == "/startup-report"
    visitors = [query["token"] for path, query in calls if path == "/schedule"]
    assert [*visitors[:5], visitors[-1]] == ["batch", "cancel", "score", "spent", "again", "late"]


def test_on_the_page_each_call_carries_a_fresh_token_of_its_own_visitor(space):
    seen, calls = space
    *together, waited = [query["token"] for path, query in calls if path == "/schedule"][5:-1]
    assert (sorted(together), waited) == (["ada-1", "bob-1"], "cyd-2")
    assert set(seen["page"]) <= {"stop", "length"}


def test_a_reply_can_be_stopped_or_run_out_of_time(space):
    seen, _ = space
    assert seen["cancel"] == "cancelled"
    assert seen["late"] == ["gpu_time", "length"]


def test_scores_cross_the_process_border_and_warming_a_cache_does_not(space):
    seen, _ = space
    assert seen["score"][-2:] == ["Scores", "Finish"]
    assert seen["warm"] == ["Started", "Finish"]


def test_the_forked_worker_keeps_none_of_the_apps_sockets_open(space):
    assert space[0]["socket_outlives_close"] is False


def test_a_spent_quota_is_told_to_the_visitor(space):
    assert space[0]["spent"].startswith("ZeroGPU: You have exceeded your ZeroGPU quota")
