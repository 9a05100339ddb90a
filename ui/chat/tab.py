"""The Chat tab: conversations on the left, the chat in the middle, its settings on the right."""

from functools import partial

import gradio as gr

from tokendial.ui import assets
from tokendial.ui.chat.history import History
from tokendial.ui.chat.live_reply import after_run, naming_run
from tokendial.ui.chat.reading import Reader
from tokendial.ui.chat.turn import reply
from tokendial.ui.context import PageContext
from tokendial.ui.options.page import PageOptions
from tokendial.ui.panel import render_panel


def build(options: PageOptions) -> None:
    with gr.Row(elem_id="td-chat-tab"):
        assets.widget("chat/static/sidebar.js", elem_id="td-sidebar")
        assets.widget("chat/static/room.js", elem_id="td-room")
        with gr.Column(elem_id="td-settings"):
            assets.widget("chat/static/panel-head.js", elem_id="td-panel-head")
            render_panel(options)


def register(context: PageContext) -> None:
    rpc = context.rpc
    history = History(context.store, rpc)
    rpc.function("chat.open", naming_run(rpc, history.open))
    rpc.function("chat.flip", naming_run(rpc, history.flip))
    rpc.function("chat.delete", after_run(rpc, history.delete))
    Reader(context)
    context.rpc.stream("chat.reply", partial(reply, context), topic="conversation")
