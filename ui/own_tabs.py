"""The tabs that an app's owner adds."""

import inspect
import logging

import gradio as gr

from tokendial.core.errors import SettingsError
from tokendial.engines.catalog import Catalog
from tokendial.engines.tools.functions import import_function
from tokendial.ui.options.page import PageOptions

log = logging.getLogger(__name__)
NEED_FILES = (gr.Audio, gr.DownloadButton, gr.File, gr.Gallery, gr.Image, gr.UploadButton, gr.Video)


def render_own_tabs(blocks: gr.Blocks, options: PageOptions, catalog: Catalog) -> None:
    """Each function fills one tab, which is named by its docstring's first line, or its name."""
    for number, given in enumerate(options.own_tab, 1):
        build = import_function(given) if isinstance(given, str) else given
        name = getattr(build, "__name__", "tab")
        label = (inspect.getdoc(build) or name.replace("_", " ").capitalize()).splitlines()[0]
        with gr.Tab(label.rstrip("."), id=f"own-{number}", elem_classes="td-own-tab"):
            try:
                build(catalog)
            except Exception as error:
                log.warning("The tab %s failed.", name, exc_info=True)
                raise SettingsError(f"own_tab: {name} failed: {error!r}") from error
    if options.own_tab and any(isinstance(block, NEED_FILES) for block in blocks.blocks.values()):
        log.warning("This app takes and serves no files through Gradio, so some of a tab is dead.")
