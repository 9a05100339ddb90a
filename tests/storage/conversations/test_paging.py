"""A long conversation is read a page at a time."""

import pytest

from tests.storage.conversations.test_store import branched
from tokendial.core.errors import InvalidRequest
from tokendial.storage.conversations import paging
from tokendial.storage.conversations.tree import Attachment, Conversation, Node, ReplyRecord


def talk(messages, text=""):
    conversation = Conversation()
    for n in range(messages):
        reply = ReplyRecord(model="parrot:grey", system=f"At {n}", finish="stop") if n % 2 else None
        role = "assistant" if reply else "user"
        conversation.add(
            Node(parent=conversation.head, role=role, content=f"{n}{text}", reply=reply)
        )
    return conversation


def test_the_pages_of_a_branch_add_up_to_it(store):
    store.add_all("ada", [conversation := talk(25)])
    read, before, above = [], None, []
    for _ in range(3):
        page = store.page("ada", conversation.id, 10, before)
        read, before = page.nodes + read, page.nodes[0].id
        above.append(page.earlier)
        assert page.last_reply.system == "At 23"
    assert above == [15, 5, 0]
    assert read == list(conversation.nodes.values())
    assert store.page("ada", conversation.id, 10, before).nodes == []


def test_only_the_messages_of_the_page_are_built(store, monkeypatch):
    store.add_all("ada", [conversation := talk(1000)])
    built = []
    original = Node.__init__
    monkeypatch.setattr(Node, "__init__", lambda n, **fields: built.append(original(n, **fields)))
    store.page("ada", conversation.id, 7)
    store.flip("ada", conversation.id, next(iter(conversation.nodes)), 7)
    assert len(built) == 14


@pytest.mark.parametrize(("share", "fit"), [(0.3, 3), (2, 1)])
def test_a_page_of_long_messages_has_fewer_but_never_none(store, share, fit):
    store.add_all("ada", [conversation := talk(9, "x" * int(paging.MAX_SHOWN * share))])
    page = store.page("ada", conversation.id)
    assert (page.nodes, page.earlier) == (list(conversation.nodes.values())[-fit:], 9 - fit)
    assert page.last_reply.system == "At 7"


def test_large_attachments_end_a_page_too(store):
    conversation = talk(5)
    for node in list(conversation.nodes.values())[::2]:
        node.attachments = [Attachment(name="a", text="x" * (paging.MAX_DETAILS * 2 // 3))]
    store.add_all("ada", [conversation])
    assert store.page("ada", conversation.id).earlier == 3


def test_a_page_names_the_versions_and_says_which_has_its_tokens(store):
    store.add_all("ada", [conversation := branched()])
    question, first, second = conversation.nodes
    store.update("ada", conversation.id, conversation.node(first), {"tokens": []})
    page = store.page("ada", conversation.id)
    assert (page.children, page.traced) == ({None: [question], question: [first, second]}, set())
    assert store.flip("ada", conversation.id, first).traced == {first}
    assert store.page("ada", conversation.id).nodes[-1].id == first


def test_nobody_else_gets_a_page(store):
    store.add_all("ada", [conversation := talk(4)])
    page = store.page("bob", conversation.id)
    assert (page.nodes, page.earlier, page.updated, page.last_reply) == ([], 0, None, None)
    with pytest.raises(InvalidRequest, match="no longer"):
        store.page("bob", conversation.id, before=conversation.head)
