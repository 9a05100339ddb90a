import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from tests.storage.conversations.test_store import branched
from tokendial.core.errors import InvalidRequest
from tokendial.storage.conversations import exchange
from tokendial.storage.conversations.tree import Conversation, Node, ReplyRecord

MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "你好\u2028there\nfriend"},
    {"role": "assistant", "content": "Hi 🙂"},
]


def line(value):
    return json.dumps(value, ensure_ascii=False) + "\n"


SHAPES = {
    "list": (json.dumps(MESSAGES, indent=2, ensure_ascii=False), 1),
    "request": (json.dumps({"model": "m", "messages": MESSAGES}, indent=2), 1),
    "dataset": (line({"messages": MESSAGES}) * 2, 2),
    "dataset as a list": (line([{"messages": MESSAGES}] * 2), 2),
    "batch": (line({"body": {"messages": MESSAGES}}) * 2, 2),
    "a message a line": ("".join(map(line, MESSAGES)), 1),
    "ours": (exchange.to_json(exchange.read(line(MESSAGES).encode(), "a").conversations), 1),
}
SAVED_AS = {
    "clean": str.encode,
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without a BOM": lambda text: text.encode("utf-16-be"),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
}


@pytest.mark.parametrize("saving", SAVED_AS)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_file_reads_the_same_however_it_was_saved(shape, saving):
    text, count = SHAPES[shape]
    conversations = exchange.read(SAVED_AS[saving](text), "chat.json").conversations
    found = [
        [{"role": m.role, "content": m.content} for m in c.messages(c.head, c.system)]
        for c in conversations
    ]
    assert found == [MESSAGES] * count


def test_our_json_keeps_branches_and_settings_under_a_new_id():
    original = branched()
    (copy,) = exchange.read(exchange.to_json([original]).encode(), "a.json").conversations
    assert copy.id != original.id
    assert replace(copy, id=original.id) == original


def test_exporting_everything_gives_files_that_can_be_imported(monkeypatch):
    monkeypatch.setattr(exchange, "MAX_BYTES", 6000)
    files = list(exchange.to_json_files(branched() for _ in range(9)))
    assert len(files) > 1
    assert sum(len(exchange.read(text.encode(), "a").conversations) for text in files) == 9


def test_markdown_holds_the_branch_on_show():
    text = exchange.to_markdown(branched("<img src=a>"))
    assert text.count("## Assistant") == 1
    assert f"seed {2**64 - 1}" in text
    assert "<img" not in text


def under(*systems):
    """An exchange under each system prompt. `None` is a reply that was imported."""
    conversation = Conversation(title="Chat", system="Imported")
    for n, system in enumerate(systems):
        conversation.add(Node(parent=conversation.head, role="user", content=f"q{n}"))
        record = None if system is None else ReplyRecord(model="m", system=system)
        conversation.add(Node(parent=conversation.head, role="assistant", reply=record))
    return conversation


def test_markdown_gives_the_system_prompt_wherever_it_changes():
    parts = exchange.to_markdown(under(None, "Pirate", "Pirate", "")).split("\n\n")
    said = [part for part in parts if part and not part.startswith(("#", "*m*"))]
    none = "*No system prompt from here on.*"
    assert said == ["Imported", "q0", "Pirate", "q1", "q2", none, "q3"]
    assert "## System" not in exchange.to_markdown(under(""))


@pytest.mark.parametrize("systems", [("Poet", "Pirate"), (None, "Pirate"), ("Poet", "")])
def test_json_keeps_the_system_prompt_of_each_reply(systems):
    (copy,) = exchange.read(exchange.to_json([under(*systems)]).encode(), "a").conversations
    found = [copy.system_of(node) for node in copy.nodes.values() if node.role == "assistant"]
    assert found == ["Imported" if system is None else system for system in systems]


NOON = datetime(2024, 2, 1, 12, tzinfo=UTC).timestamp()


def test_both_exports_have_the_date():
    conversation = replace(branched(), updated=NOON + 0.25)
    assert "2024-02-01 12:00 UTC" in exchange.to_markdown(conversation)
    (entry,) = json.loads(exchange.to_json([conversation]))["conversations"]
    assert entry["updated"] == "2024-02-01T12:00:00.250000Z"


@pytest.mark.parametrize(
    ("written", "stamp"),
    [
        ("2024-02-01T12:00:00.25Z", NOON + 0.25),
        ("2024-02-01T20:00:00+08:00", NOON),
        ("2024-02-01 12:00", NOON),
        (NOON, NOON),
        (NOON * 1000, NOON),
        ("0001-01-01T00:00:00+08:00", 0),
        (None, None),
    ],
)
def test_a_date_is_read_however_it_is_written(written, stamp):
    entry = {"updated": written, "messages": [{"role": "user", "content": "a"}]}
    text = line({"tokendial": 1, "conversations": [entry]})
    assert exchange.read(text.encode(), "a").conversations[0].updated == stamp


@pytest.mark.parametrize("conversations", [[], [Conversation()]])
def test_an_empty_export_is_read(conversations):
    (text,) = exchange.to_json_files(conversations)
    assert exchange.read(text.encode(), "a.json").conversations == []


def test_what_the_page_cannot_show_is_counted():
    parts = [{"type": "text", "text": "Look \ud83d"}, {"type": "image_url", "image_url": {}}]
    messages = [
        {"role": "User", "content": parts},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "tool", "content": "4"},
    ]
    imported = exchange.read(json.dumps(messages).encode(), "a.json")
    assert [node.content for node in imported.conversations[0].nodes.values()] == ["Look \ufffd"]
    assert imported.left_out == 3


def ours(*messages):
    return line({"tokendial": 1, "conversations": [{"messages": messages}]})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no messages"),
        (line(MESSAGES) + "{oops", "Line 2 is not JSON"),
        ('{"prompt": "a"}', "no list of messages"),
        ('[{"role": "robot", "content": "a"}]', "role 'robot'"),
        ('[{"role": "user", "text": "a"}]', "Message 1 of conversation 1 has no content"),
        ('[{"role": "user", "content": 5}]', "neither text nor"),
        ("PK\3\4", "ZIP archive"),
        ("[" * 100_000, "nested too deeply"),
        ('{"tokendial": 3}', "Upgrade"),
        (ours({"id": "a" * 8, "parent": "a" * 8, "role": "user"}), "before its parent"),
        (ours({"role": "assistant", "reply": {"model": "m", "sampling": {"top_p": 5}}}), "top_p"),
        (line({"messages": MESSAGES}) * 1001, "1,000 conversations"),
        (" " * 8_000_001, "8 MB"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(text, cause):
    with pytest.raises(InvalidRequest, match=f"chat.json.*{cause}"):
        exchange.read(text.encode(), "chat.json")
