"""Who may run which tool, and when. The parrot makes whatever call it is told to."""

import base64
import json
import secrets
import subprocess

import pytest

from tests.support import functions
from tests.support.app import running
from tests.support.page_client import PageClient, Refused
from tests.support.pictures import RED_CIRCLE
from tests.ui import parrot

HANDY = ["parrot:handy"]


def again():
    return "again({})"


@pytest.fixture(scope="module")
def app(data_dir, parrots):
    tools = [functions.add, functions.note, functions.fail, again]
    marks = {"safe_tool": ["note", "again"], "tool_steps": 3}
    with running(data_dir, model=HANDY, tool=tools, **marks) as app:
        yield app


class Chat:
    def __init__(self, url, **options):
        self.page, self.id = PageClient(url, **options), secrets.token_hex(8)

    def say(self, text=None, **ask):
        return self.page.reply(self.id, text=text, **ask)

    def decide(self, message, action, index=0, **more):
        decision = {"message": message["id"], "index": index, "action": action, **more}
        return self.say(parent=message["id"], decision=decision)


def states(message):
    return [call["state"] for call in message["calls"]]


def noting(folder):
    return f"note({json.dumps({'path': str(folder / 'ran')})})"


def test_each_call_waits_for_its_decision_and_the_reply_for_them_all(app):
    chat = Chat(app.url)
    asked = chat.say('add({"a": 2})\nfail({})\nadd({"a": 5})\nadd({"a": 7})')
    assert states(asked) == ["waiting"] * 4
    assert states(chat.decide(asked, "run")) == ["done", "waiting", "waiting", "waiting"]
    with pytest.raises(Refused, match="answered already"):
        chat.decide(asked, "run")
    chat.decide(asked, "run", 1)
    chat.decide(asked, "deny", 2)
    assert chat.decide(asked, "type", 3, result="eighty")["text"] == "eighty"
    assert [turn.content for turn in parrot.requests[-1].messages[2:]] == [
        "3",
        "Error: LookupError: no such city",
        "The user denied this call.",
        "eighty",
    ]


def test_a_call_that_the_conversation_has_passed_can_no_longer_run(app):
    chat = Chat(app.url)
    asked = chat.say('add({"a": 2})')
    chat.say("Never mind", parent=asked["id"])
    assert parrot.requests[-1].messages[2].content == "The user did not run this call."
    with pytest.raises(Refused, match="has gone on"):
        chat.decide(asked, "run")


def test_a_safe_tool_runs_by_itself_but_never_for_a_branch_a_reload_or_an_import(app, tmp_path):
    chat = Chat(app.url)
    assert chat.say(noting(tmp_path))["text"] == "noted"
    question, called, _ = chat.page("chat.open", conversation=chat.id)["messages"]
    branch = chat.say(parent=question["id"], branch={"message": called["id"], "index": 0})
    assert states(branch) == ["waiting"]
    cut = chat.say(f"{noting(tmp_path)}\n<cut>")
    assert states(cut) == ["writing"]
    with pytest.raises(Refused):
        chat.decide(cut, "run")

    [file] = chat.page("chat.export", conversation=chat.id)
    other = PageClient(app.url)
    data = base64.b64encode(file["text"].encode()).decode()
    [imported] = other("chat.import_file", name=file["name"], data=data)["ids"]
    shown = other("chat.flip", conversation=imported, message=called["id"])["messages"]
    assert shown[1]["calls"] == called["calls"]
    assert states(
        other("chat.flip", conversation=imported, message=branch["id"])["messages"][1]
    ) == ["waiting"]
    assert (tmp_path / "ran").read_bytes() == b"x"


def test_after_its_rounds_the_model_is_offered_no_tool(app):
    chat = Chat(app.url)
    last = chat.say("again({})")
    assert "used up its rounds" in last["reply"]["notices"][0]
    assert not parrot.requests[-1].tools
    assert len(chat.page("chat.open", conversation=chat.id)["messages"]) == 1 + 3 + 1


def test_the_setup_says_which_tools_are_offered_and_each_reply_keeps_it(app, tmp_path):
    chat, own = Chat(app.url), '{"type": "function", "function": {"name": "note"}}'
    setup = {"tools_off": ["add", "again"], "own_tools": own}
    asked = chat.say(noting(tmp_path), setup=setup)
    assert [tool["name"] for tool in parrot.requests[-1].tools] == ["fail", "note"]
    with pytest.raises(Refused, match="offers no tool note"):
        chat.decide(asked, "run")
    assert not (tmp_path / "ran").exists()
    assert chat.page("chat.open", conversation=chat.id)["settings"].items() >= setup.items()


@pytest.mark.parametrize(
    ("own", "cause"), [("{name}", "not JSON at line 1, column 2"), ("[1]", 'with a "name"')]
)
def test_a_tool_that_is_defined_wrongly_gets_its_cause(app, own, cause):
    with pytest.raises(Refused, match=cause):
        Chat(app.url).say("Hi", setup={"own_tools": own})


def test_a_visitor_of_a_shared_app_gets_only_the_public_tools(start_app, parrots, tmp_path):
    marks = {"safe_tool": ["note"], "public_tool": ["add"], "trusted_proxies": ["127.0.0.1"]}
    chat = Chat(start_app(model=HANDY, tool=[functions.add, functions.note], **marks).url)
    assert [tool["name"] for tool in chat.page("chat.tools")["tools"]] == ["add"]
    asked = chat.say(noting(tmp_path))
    assert [tool["name"] for tool in parrot.requests[-1].tools] == ["add"]
    with pytest.raises(Refused, match="offers no tool note"):
        chat.decide(asked, "run")
    assert not (tmp_path / "ran").exists()

    asked, stranger = chat.say('add({"a": 2})'), Chat(chat.page.url)
    stranger.id = chat.id
    with pytest.raises(Refused, match="no longer in this conversation"):
        stranger.decide(asked, "run")
    assert chat.decide(asked, "run")["text"] == "3"


def test_the_api_tabs_snippet_sends_what_the_page_sent(app):
    chat = Chat(app.url)
    picture = chat.page("pictures.add", name="a.png", data=base64.b64encode(RED_CIRCLE).decode())
    answer = chat.decide(chat.say('add({"a": 2})', attachments=[picture]), "run")
    sent, asked = parrot.requests[-1], {"conversation": chat.id, "message": answer["id"]}
    snippets = chat.page("api.snippets", url=app.url, example="Hi", setup={}, **asked)["snippets"]
    subprocess.run(
        ["bash"], input=snippets["curl"]["code"].encode(), capture_output=True, check=True
    )
    assert parrot.requests[-1] is not sent
    assert (parrot.requests[-1].messages, parrot.requests[-1].tools) == (sent.messages, sent.tools)
    assert "takes no tools" in snippets["WebSocket"]["code"]
