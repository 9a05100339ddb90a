"""`format1/` is what the app wrote in one chat: its database, the export, and the browser's secret.

The second question was edited, so the conversation has two branches.
"""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.app import private_data_dir, running
from tokendial.lab import trace
from tokendial.storage.conversations import exchange
from tokendial.storage.conversations.store import Store

KEPT = Path(__file__).with_name("format1")
DATABASE = "conversations.sqlite"
OWNER = "browser:9d0106a4aa736efdbfadc6cf2523777d"
QUESTIONS = FIRST, REPLACED, EDITED = "Name the capital of France.", "And of 中国?", "And of Spain?"


@pytest.fixture
def store(tmp_path):
    with closing(Store(Path(shutil.copy(KEPT / DATABASE, tmp_path)))) as store:
        yield store


@pytest.fixture
def stored(store):
    (found,) = store.search(OWNER)
    return store.load(OWNER, found.id)


def holds(new, old):
    """Whether a JSON value has all that an older one had."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_the_database_gives_its_branches_settings_and_tokens(store, stored):
    assert tuple(n.content for n in stored.nodes.values() if n.role == "user") == QUESTIONS
    request = stored.request(stored.head)
    assert [m.content for m in request.messages if m.role == "user"] == [FIRST, EDITED]
    assert (request.sampling.seed, request.sampling.max_tokens) == (7, 12)
    recorded = store.trace(OWNER, stored.id, stored.head)
    assert trace.branch(recorded, 4, None, None) == "The capital of Spain"


def test_the_export_is_still_read_and_still_written(stored):
    exported = (KEPT / "export.json").read_bytes()
    (imported,) = exchange.read(exported, "export.json").conversations
    assert (imported.nodes, imported.head) == (stored.nodes, stored.head)
    assert holds(json.loads(exchange.to_json([stored])), json.loads(exported))


def test_its_browser_finds_the_conversation_and_goes_on(data_dir, visit):
    secret = json.loads((KEPT / "browser.json").read_bytes())
    with private_data_dir(data_dir) as folder:
        shutil.copy(KEPT / DATABASE, folder)
        with running(data_dir, data_dir=folder) as app:
            storage = {"origins": [{"origin": app.url, "localStorage": secret}]}
            chat = visit(app.url, storage_state=storage)
            chat.conversations.click()
            expect(chat.questions).to_have_text([FIRST, EDITED])
            chat.button("Previous version").click()
            expect(chat.questions).to_have_text([FIRST, REPLACED])
            expect(chat.answer).to_have_text("The capital of China is Beijing.")
            expect(chat.dial("seed")).to_have_value("7")
            assert chat.say("Thanks")
            expect(chat.questions).to_have_text([FIRST, REPLACED, "Thanks"])
            chat.page.close()
