"""Messages as the transcript draws them. Only `blocks` and `thinking` are HTML."""

import json
from collections.abc import Iterable

from tokendial.storage.conversations.tree import Conversation, Node, ReplyRecord
from tokendial.ui.markdown import render_blocks
from tokendial.ui.models.selector import for_browser, short_name
from tokendial.ui.rpc import Json


def conversation_view(conversation: Conversation) -> Json:
    path = conversation.path(conversation.head)
    last = next((node.reply for node in reversed(path) if node.reply), None)
    return {
        "messages": message_views(conversation, path),
        "settings": {"system": conversation.system, **(_settings(last) if last else {})},
    }


def message_views(conversation: Conversation, nodes: Iterable[Node]) -> list[Json]:
    children = conversation.children()
    return [_message(node) | {"siblings": children[node.parent]} for node in nodes]


def markdown_opening(node: Node) -> str:
    """What goes before a reply's text, so that JSON is shown as code."""
    return "``````json\n" if node.reply and node.reply.json_schema is not None else ""


def _message(node: Node) -> Json:
    view: Json = {"id": node.id, "parent": node.parent, "role": node.role, "text": node.content}
    if node.role == "user":
        return view | {"attachments": [file.name for file in node.attachments]}
    return view | {
        "blocks": render_blocks(markdown_opening(node) + node.content if node.content else ""),
        "thinking": render_blocks(node.reasoning),
        "reply": _reply(node.reply) if node.reply else None,
    }


def _reply(record: ReplyRecord) -> Json:
    engine, _, source = record.model.partition(":")
    private = {"system", "sampling", "template_options", "json_schema", "reply_start"}
    return record.model_dump(exclude=private) | {
        "engine": engine,
        "name": short_name(source),
        "seed": for_browser(record.sampling).get("seed"),
    }


def _settings(record: ReplyRecord) -> Json:
    """What puts the side panel back as it was for this reply."""
    dials = {n: v for n, v in record.sampling.items() if n != "seed" or record.seed_chosen}
    schema = record.json_schema
    return {
        "model": record.model,
        "dials": for_browser(dials),
        "thinking": record.template_options.get("enable_thinking", True),
        "schema": "" if schema is None else json.dumps(schema, ensure_ascii=False, indent=2),
    }
