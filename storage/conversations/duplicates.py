"""Telling which conversations of a file their owner already has."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence

from tokendial.storage.conversations.store import Store
from tokendial.storage.conversations.tree import Conversation


def stored_twins(store: Store, owner: str, conversations: Sequence[Conversation]) -> dict[str, str]:
    """The stored id of each that is there already, by its own id.

    One stored conversation answers for one only, as a file may hold the same thing twice.
    """
    titles = {conversation.title for conversation in conversations}
    stored: dict[bytes, list[str]] = defaultdict(list)
    for summary in store.search(owner):
        if summary.title in titles:
            stored[_fingerprint(store.load(owner, summary.id))].append(summary.id)
    twins = {}
    for conversation in conversations:
        if stored and (ids := stored.get(_fingerprint(conversation))):
            twins[conversation.id] = ids.pop()
    return twins


def _fingerprint(conversation: Conversation) -> bytes:
    """Of all but its ids, its date, and which branch is on show."""
    system = conversation.system if conversation.needs_own_system() else ""
    digest = hashlib.sha256(json.dumps([conversation.title, system]).encode())
    places: dict[str | None, int] = {id: place for place, id in enumerate(conversation.nodes)}
    for node in conversation.nodes.values():
        fields = node.model_dump(mode="json", exclude={"id", "parent"})
        digest.update(json.dumps([places.get(node.parent), fields], sort_keys=True).encode())
    return digest.digest()
