import pytest
import requests

from tests.servers.clients import llm_events, llm_text
from tests.servers.script import HOLD
from tests.support.app import eventually
from tokendial.core import Busy, GenerationError
from tokendial.servers.protocols.sse import cpm_prompt, split_turns


def test_get_and_post_stream_the_models_own_reply_on_both_ports(terse):
    expected = terse.catalog.load().chat("Hello", temperature=0, max_tokens=6).text
    dials = {"temperature": 0, "max_length": 6, "unknown": [1]}
    assert llm_text(terse.url, "<用户>Hello<AI>", **dials) == expected
    assert llm_text(terse.addresses["api"], "Hello", method="GET", **dials) == expected


def test_text_after_the_last_marker_starts_the_reply_and_is_not_repeated(terse):
    content = "<用户>What is the capital of France?<AI>The capital of France is"
    assert llm_text(terse.url, content, temperature=0, max_length=1) == " Paris"


@pytest.mark.parametrize(
    ("content", "turns", "start"),
    [
        ("please", [("user", "please")], ""),
        ("Hi<AI>Well", [("user", "Hi")], "Well"),
        ("Be kind.<用户>a", [("system", "Be kind."), ("user", "a")], ""),
        ("<用户>a<AI>b<用户>c<AI>", [("user", "a"), ("assistant", "b"), ("user", "c")], ""),
    ],
)
def test_markers_become_turns(content, turns, start):
    messages, reply_start = split_turns(content)
    assert ([(m.role, m.content) for m in messages], reply_start) == (turns, start)


def test_a_cpm_model_gets_its_own_markers(scripted, script):
    script.pretend(prompt_format="cpm")
    llm_events(scripted.url, "<用户>hi<AI>")
    assert script.requests[0].prompt == "用户：hi<sep>AI："
    assert cpm_prompt("please<AI>") == "please<sep>AI："


def test_events_hold_interval_tokens_unescaped_with_no_sentinel(scripted, script):
    script.replies = [["你", "好", "\n\n"]]
    reply = requests.post(scripted.url + "/llm", json={"content": "Hi", "params": {"interval": 2}})
    assert reply.headers["content-type"].startswith("text/event-stream")
    assert reply.content.decode() == 'data:{"text":"你好"}\n\ndata:{"text":"\\n\\n"}\n\n'
    assert script.requests[0].sampling.max_tokens == 4096


def test_a_failure_in_mid_stream_is_an_event_that_old_clients_can_read(scripted, script):
    script.replies = [["Half", GenerationError("The engine broke.")]]
    first, last = llm_events(scripted.url, "Hi")
    assert (first, last["text"]) == ({"text": "Half"}, "")
    assert last["error"]["message"] == "The engine broke."


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("", "not valid JSON"),
        ("[]", "object"),
        ("{}", "content"),
        ('{"content": " "}', "empty"),
        ('{"content": "<AI>"}', "nothing to answer"),
        ('{"content": "a", "params": 3}', "params"),
        ('{"content": "a", "params": {"top_p": 7}}', "top_p"),
        ('{"content": "a", "params": {"max_length": 0}}', "max_length"),
        ('{"content": "a", "params": {"temperature": NaN}}', "not valid JSON"),
        ('{"content": "a", "params": {"temperature": 1e999}}', "temperature"),
        ('{"content": "a", "params": {"seed": ' + "9" * 400 + "}}", "seed"),
        ('{"content": "a", "params": {"top_p": ' + "9" * 400 + "}}", "top_p"),
        ('{"content": "a", "params": {"seed": ' + "9" * 9000 + "}}", "not valid JSON"),
        ('{"content": ' + "[" * 50_000, "not valid JSON"),
        ('{"content": "' + "word " * 2000 + '"}', "--context"),
    ],
    ids=range(15),
)
def test_bad_input_is_a_400_that_names_it(terse, body, named):
    reply = requests.post(terse.url + "/llm", data=body)
    assert reply.status_code == 400
    assert named in reply.json()["error"]["message"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_odd_text_reaches_the_model_in_any_encoding(terse, asked, encoding):
    body = r'{"content": "\ud83d \ud83d\ude00 \\ud83d \u0000", "params": {"max_length": 1}}'
    assert requests.post(terse.url + "/llm", data=body.encode(encoding)).status_code == 200
    assert asked[0]["request"].messages[0].content == "\ufffd 😀 \\ud83d \0"


def test_a_remote_servers_refusal_is_still_a_status(scripted, script):
    script.replies = [Busy("The server is full.", 7)]
    reply = requests.post(scripted.url + "/llm", json={"content": "Hi"})
    assert (reply.status_code, reply.headers["Retry-After"]) == (429, "7")


def test_leaving_cancels_the_reply(scripted, script):
    script.replies = [["Once", HOLD]]
    with requests.post(scripted.url + "/llm", json={"content": "Go"}, stream=True) as reply:
        assert b"Once" in next(reply.iter_content(None))
    eventually(lambda: script.streams[0].cancelled)
