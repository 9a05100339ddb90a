"""The Chat tab: conversations on the left, the chat in the middle, its settings on the right."""

from functools import partial

import gradio as gr

from tokendial.engines.catalog import Catalog
from tokendial.ui import assets
from tokendial.ui.chat.history import History
from tokendial.ui.chat.reading import Reader
from tokendial.ui.chat.turn import reply
from tokendial.ui.options import PageOptions
from tokendial.ui.parts import Parts
from tokendial.ui.settings import SettingsPanel


def build(catalog: Catalog, options: PageOptions) -> SettingsPanel:
    with gr.Row(elem_id="td-chat-tab"):
        assets.widget("chat/static/sidebar.js", elem_id="td-sidebar")
        assets.widget("chat/static/room.js", elem_id="td-room")
        with gr.Column(elem_id="td-settings"):
            assets.widget("chat/static/panel-head.js", elem_id="td-panel-head")
            return SettingsPanel(catalog, options)


def register(parts: Parts) -> None:
    History(parts.store, parts.wire)
    Reader(parts)
    if not parts.site.shared:
        # A browser's secret is lost with its site data or a change of port. On one person's
        # computer, the conversations that it leaves behind are theirs to take.
        parts.wire.function("chat.strays", lambda call: parts.store.strays(call.owner))
        parts.wire.function("chat.adopt", lambda call: parts.store.adopt_strays(call.owner))
    parts.wire.stream("chat.reply", partial(reply, parts), parts.settings.inputs)
