"""Where a picture is kept, who can see it, and how it travels in a file."""

import base64
import json
import secrets

import pytest

from tests.support.app import running
from tests.support.page_client import PageClient, Refused
from tests.support.pictures import BLUE_SQUARE, RED_CIRCLE
from tests.ui import parrot
from tokendial.core import Image, InvalidRequest
from tokendial.storage.conversations import exchange
from tokendial.storage.conversations.store import FILE, Limits, Store
from tokendial.storage.conversations.tree import Conversation, Node, Picture

RED, BLUE = Image.of(RED_CIRCLE), Image.of(BLUE_SQUARE)


@pytest.fixture(scope="module")
def app(data_dir, parrots):
    with running(data_dir, model=["parrot:handy"]) as app:
        yield app


def upload(page, function, name, data):
    return page(function, name=name, data=base64.b64encode(data).decode())


def send(page, data):
    picture = upload(page, "chat.attach", "shape.png", data)
    conversation = secrets.token_hex(8)
    return conversation, page.reply(conversation, text="What is it?", attachments=[picture])


def on_disk(app, image):
    return any(image.data[-200:] in f.read_bytes() for f in app.settings.data_dir.glob(f"{FILE}*"))


def test_a_picture_is_its_owners_alone_and_leaves_the_disk_with_its_message(app):
    ann, bob = PageClient(app.url), PageClient(app.url)
    picture = upload(ann, "chat.attach", "shape.png", BLUE_SQUARE)
    assert not on_disk(app, BLUE)
    conversation, _ = send(ann, BLUE_SQUARE)
    assert on_disk(app, BLUE)
    assert [len(one("chat.search", words="SHAPE.png")) for one in (ann, bob)] == [1, 0]
    assert ann("pictures.show", digest=BLUE.digest, size="whole") == BLUE.data_url
    with pytest.raises(Refused, match="Attach it again"):
        bob("pictures.show", digest=BLUE.digest)
    with pytest.raises(Refused, match="Attach it again"):
        bob.reply(secrets.token_hex(8), text="Describe it", attachments=[picture])

    updated = ann("chat.open", conversation=conversation)["updated"]
    receipt = ann("chat.delete", conversation=conversation, updated=updated)["receipt"]
    assert not on_disk(app, BLUE)
    with pytest.raises(Refused):
        ann("pictures.show", digest=BLUE.digest)
    ann("chat.restore", receipt=receipt)
    question = ann("chat.open", conversation=conversation)["messages"][0]
    ann.reply(conversation, text="Edited", edits=question["id"])
    assert parrot.requests[-1].messages[-1].images == (BLUE,)


def test_an_export_brings_its_pictures_along_or_names_those_sent_ahead(app):
    ann, bob, eve = (PageClient(app.url) for _ in range(3))
    conversation, _ = send(ann, RED_CIRCLE)
    [markdown] = ann("chat.export", conversation=conversation, format="markdown")
    assert f"]({RED.data_url})" in markdown["text"]
    [file] = ann("chat.export", conversation=conversation)
    assert json.loads(file["text"])["tokendial"] == 2
    assert upload(ann, "chat.import_file", "a.json", file["text"].encode())["already_here"]
    upload(bob, "chat.import_file", "a.json", file["text"].encode())
    assert bob("pictures.show", digest=RED.digest, size="whole") == RED.data_url

    named = file["text"].replace(RED.data_url, RED.digest).encode()
    with pytest.raises(Refused, match="Attach it again"):
        upload(eve, "chat.import_file", "a.json", named)
    upload(eve, "pictures.add", "a.png", RED.data)
    assert upload(eve, "chat.import_file", "a.json", named)["ids"]


OPENAI = [
    {"role": "user", "content": [{"type": "image_url", "image_url": {"url": RED.data_url}}]},
    {
        "role": "assistant",
        "tool_calls": [{"id": "1", "function": {"name": "f", "arguments": '{"a": 1}'}}],
    },
    {"role": "tool", "tool_call_id": "1", "content": "two"},
    {"role": "assistant", "content": "Two."},
]
SOURCE = {"type": "base64", "media_type": "image/png", "data": RED.data_url.partition(",")[2]}
ANTHROPIC = [
    {"role": "user", "content": [{"type": "image", "source": SOURCE}]},
    {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "1", "name": "f", "input": {"a": 1}}],
    },
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "two"}]},
    {"role": "assistant", "content": "Two."},
]


@pytest.mark.parametrize("messages", [OPENAI, ANTHROPIC])
def test_other_programs_pictures_and_calls_are_imported(messages):
    imported = exchange.read(json.dumps({"messages": messages}).encode(), "chat.json")
    [conversation] = imported.conversations
    asked, called, result, answer = conversation.messages(conversation.head, "")
    assert (asked.images, imported.left_out) == ((RED,), 0)
    assert [(call.name, call.arguments) for call in called.tool_calls] == [("f", '{"a": 1}')]
    assert (result.tool_call_id, result.content, answer.content) == ("1", "two", "Two.")


def test_past_their_quota_a_visitor_can_send_words_but_no_picture():
    store = Store(None, limits=Limits(image_bytes=len(RED.data) + 1))

    def add(*images):
        conversation = Conversation(images={image.digest: image for image in images})
        node = Node(role="user", content="Hi", pictures=[Picture.of("a", i) for i in images])
        store.add("ann", conversation, [conversation.add(node)])

    add(RED)
    with pytest.raises(InvalidRequest, match="MB of pictures"):
        add(BLUE)
    add()
    assert len(store.search("ann")) == 2
    store.close()
