"""Messages as the transcript draws them. Only `blocks` and `thinking` are HTML."""

import json
from collections.abc import Iterable

from tokendial.storage.conversations.paging import Page
from tokendial.storage.conversations.tree import Conversation, Node, ReplyRecord
from tokendial.ui.markdown import render_blocks
from tokendial.ui.models.selector import for_browser, short_name
from tokendial.ui.rpc import Json


def conversation_view(page: Page) -> Json:
    return {
        "messages": [
            _message(node, page.children[node.parent], has_trace=node.id in page.traced)
            for node in page.nodes
        ],
        "earlier": page.earlier,
        "updated": page.updated,
        "settings": _settings(page.last_reply) if page.last_reply else {"system": page.system},
    }


def message_views(conversation: Conversation, nodes: Iterable[Node]) -> list[Json]:
    """The messages that a turn adds. It stores its reply's trace when the reply ends."""
    children = conversation.children()
    return [
        _message(node, children[node.parent], has_trace=bool(node.reply and node.reply.finish))
        for node in nodes
    ]


def markdown_opening(node: Node) -> str:
    """What goes before a reply's text, so that JSON is shown as code."""
    return "``````json\n" if node.reply and node.reply.json_schema is not None else ""


def _message(node: Node, siblings: list[str], *, has_trace: bool) -> Json:
    view: Json = {"id": node.id, "parent": node.parent, "role": node.role, "text": node.content}
    view["siblings"] = siblings
    if node.role == "user":
        return view | {"attachments": [file.name for file in node.attachments]}
    return view | {
        "blocks": render_blocks(markdown_opening(node) + node.content if node.content else ""),
        "thinking": render_blocks(node.reasoning),
        "reply": _reply(node.reply) | {"has_trace": has_trace} if node.reply else None,
    }


def _reply(record: ReplyRecord) -> Json:
    engine, _, source = record.model.partition(":")
    private = {
        "system",
        "sampling",
        "template_options",
        "json_schema",
        "reply_start",
        "typed_start",
    }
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
        "system": record.system,
        "dials": for_browser(dials),
        "thinking": record.template_options.get("enable_thinking", True),
        "schema": "" if schema is None else json.dumps(schema, ensure_ascii=False, indent=2),
    }
