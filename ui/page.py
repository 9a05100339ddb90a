"""Puts the page together."""

import base64
import os
from dataclasses import dataclass
from typing import Any

import gradio as gr

from tokendial.engines.catalog import Catalog
from tokendial.storage.conversations.store import Limits, Store
from tokendial.ui import assets
from tokendial.ui.api import tab as api
from tokendial.ui.chat import tab as chat
from tokendial.ui.context import PageContext
from tokendial.ui.dials import describe_dials
from tokendial.ui.endpoint import add_chat_endpoint
from tokendial.ui.feedback.collector import Collector, describe_feedback
from tokendial.ui.gradio_internals import lighten_queue
from tokendial.ui.i18n import gradio_translations, t, translations
from tokendial.ui.lab import tab as lab
from tokendial.ui.markdown import render_blocks
from tokendial.ui.models.selector import Models
from tokendial.ui.options.page import SHARED_KEEP_DAYS, PageOptions, Site
from tokendial.ui.rpc import Rpc
from tokendial.ui.theme import theme

LOGO = assets.ROOT / "static" / "logo.svg"
DAY, HOUR = 86_400, 3600
SHARED_LIMITS = Limits(conversations=500, import_bytes=500_000_000, owner_bytes=10_000_000)


@dataclass(frozen=True, slots=True)
class Page:
    blocks: gr.Blocks
    launch_options: dict[str, Any]
    """Keywords for `launch` or `mount_gradio_app`."""
    _store: Store
    _feedback: Collector

    def close(self) -> None:
        self._feedback.close()
        self._store.close()


def build_page(catalog: Catalog, options: PageOptions, site: Site) -> Page:
    """Returns at once: the page appears while the model loads."""
    store, rpc = _open_store(options, site), Rpc()
    with gr.Blocks(title=options.title, analytics_enabled=False, fill_width=True) as blocks:
        with gr.Column(elem_id="tokendial"):
            assets.widget("static/masthead.js", elem_id="td-masthead")
            with gr.Tabs(selected=options.tabs[0], elem_id="td-tabs"):
                with _tab("Chat", options, render_children=True):
                    settings = chat.build(catalog, options)
                context = PageContext(
                    catalog=catalog,
                    options=options,
                    site=site,
                    rpc=rpc,
                    store=store,
                    settings=settings,
                )
                with _tab("Lab", options):
                    if "lab" in options.tabs:
                        lab.build(context)
                with _tab("API", options):
                    if "api" in options.tabs:
                        api.build(context)
            rpc.function("signed_in", lambda call: site.needs_key or call.owner.startswith("user:"))
            Models(catalog, site, rpc)
            chat.register(context)
            lab.register(context)
            feedback = Collector(context)
            rpc.render()
        add_chat_endpoint(catalog)
    lighten_queue(blocks)
    launch_options = {
        "theme": theme(),
        "head": assets.head(_page_data(context)),
        "i18n": gradio_translations(),
        "favicon_path": str(LOGO),
        "footer_links": [],
        "max_file_size": 1,  # files travel on the wire, so nothing may be uploaded
    }
    return Page(blocks, launch_options, store, feedback)


def _tab(label: str, options: PageOptions, **more: Any) -> gr.Tab:
    name = label.lower()
    return gr.Tab(t(label), id=name, visible=name in options.tabs, elem_id=f"td-{name}", **more)


def _open_store(options: PageOptions, site: Site) -> Store:
    limits = SHARED_LIMITS if site.shared else Limits()
    if not options.store_conversations:
        return Store(None, HOUR, limits)
    days = options.keep_days or (SHARED_KEEP_DAYS if site.shared else None)
    return Store(site.data_dir / "conversations.sqlite", days and days * DAY, limits)


def _page_data(context: PageContext) -> dict[str, Any]:
    """What the scripts know from the start. Every visitor can read it."""
    options, site, store = context.options, context.site, context.store
    return {
        "title": options.title,
        "logo": "data:image/svg+xml;base64," + base64.b64encode(LOGO.read_bytes()).decode(),
        "description": render_blocks(options.description),
        "examples": options.examples,
        "tabs": options.tabs,
        "model": context.catalog.default,
        "prompts": options.prompts,
        "dials": describe_dials(),
        "controls": list(context.settings.dials.controls),
        "shared": site.shared,
        "needs_key": site.needs_key,
        "endpoints": dict(site.endpoints),
        "storage": {
            "on": store.path is not None,
            "path": None if site.shared or not store.path else str(store.path),
            "fleeting": "SPACE_ID" in os.environ and not site.data_dir.is_relative_to("/data"),
            "days": store.lifetime and store.lifetime / DAY,
        },
        "feedback": describe_feedback(options),
        "translations": translations(),
    }
