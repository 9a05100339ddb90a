"""One reply has one entry, and no id in it leads to the conversation or its owner."""

import json
from contextlib import closing

from tests.storage.conversations.test_store import branched
from tests.support.page_client import PageClient
from tests.ui import parrot
from tokendial.commands import main
from tokendial.storage.conversations.store import Store


def test_a_reply_rated_again_from_another_browser_has_one_unlinkable_entry(start_app, capsys):
    with parrot.installed():
        app = start_app(model=["parrot:grey"], feedback=True)
    folder, conversation = app.settings.data_dir, branched()
    with closing(Store(folder / "conversations.sqlite")) as store:
        store.add_all("browser:lost", [conversation])
        *_, earlier, reply = conversation.nodes.values()
        for node in (earlier, reply):
            store.update("browser:lost", conversation.id, node, {"tokens": []})

    for rating in ("up", "down"):
        (browser := PageClient(app.url))("chat.adopt")
        browser("feedback.send", conversation=conversation.id, message=reply.id, rating=rating)
    browser("feedback.send", conversation=conversation.id, message=earlier.id, rating="up")
    PageClient(app.url)("feedback.withdraw", conversation=conversation.id, message=reply.id)

    assert main(["feedback", "--data-dir", str(folder)]) == 0
    exported = capsys.readouterr().out
    entries = [json.loads(line) for line in exported.splitlines()]
    assert [entry["rating"] for entry in entries] == ["down", "up"]
    (group,) = {entry["exchange"]["conversation"] for entry in entries}
    stored = b"".join(file.read_bytes() for file in folder.glob("conversations*"))
    assert conversation.id.encode() in stored
    assert not [id for id in (group, *(entry["id"] for entry in entries)) if id.encode() in stored]
    assert not [id for id in (conversation.id, *conversation.nodes) if id in exported]
