"""An import adds what its owner lacks, and only that."""

import json

import pytest

from tests.storage.conversations.test_exchange import SHAPES
from tests.storage.conversations.test_store import branched
from tokendial.storage.conversations import exchange
from tokendial.storage.conversations.duplicates import stored_twins


def read(text):
    return exchange.read(text.encode(), "a.json").conversations


@pytest.mark.parametrize("shape", SHAPES)
def test_a_file_is_known_the_second_time_to_its_owner_alone(store, shape):
    text, count = SHAPES[shape]
    store.add_all("ada", first := read(text))
    assert set(stored_twins(store, "ada", read(text)).values()) == {each.id for each in first}
    assert len(stored_twins(store, "ada", read(text) + read(text))) == count
    assert stored_twins(store, "bob", read(text)) == {}


CHANGES = {
    "title": lambda entry: entry.update(title="Other"),
    "text": lambda entry: entry["messages"][1].update(content="Ho"),
    "thinking": lambda entry: entry["messages"][1].update(reasoning="Hm"),
    "attachment": lambda entry: entry["messages"][0]["attachments"][0].update(text="文"),
    "prompt": lambda entry: entry["messages"][1]["reply"].update(system="Ramble."),
    "parent": lambda entry: entry["messages"][2].update(parent=entry["messages"][1]["id"]),
    "longer": lambda entry: entry["messages"].append({"role": "user", "parent": entry["head"]}),
    "shorter": lambda entry: entry["messages"].pop(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_makes_it_another_conversation(store, change):
    store.add_all("ada", [conversation := branched()])
    document = json.loads(exchange.to_json([conversation]))
    assert stored_twins(store, "ada", read(json.dumps(document, sort_keys=True)))
    CHANGES[change](document["conversations"][0])
    assert stored_twins(store, "ada", read(json.dumps(document))) == {}


def test_the_same_messages_under_another_system_prompt_are_another_conversation(store):
    text, _ = SHAPES["list"]
    store.add_all("ada", read(text))
    assert stored_twins(store, "ada", read(text.replace("Be brief.", "Ramble."))) == {}
