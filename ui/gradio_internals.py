"""Every use of Gradio's undocumented names. They are why its pin allows one minor version."""

import logging
import sys
from abc import ABCMeta
from typing import Any
from urllib.parse import urlsplit

import gradio as gr
from gradio.component_meta import ComponentMeta

from tokendial.core.errors import SettingsError

log = logging.getLogger(__name__)

MAX_EVENTS = 512
"""Events that may run at once. Ours hold no thread, and the catalog has the real limits."""
QUEUE_POLL = 0.05
"""Only `/chat` uses the queue, which would otherwise wake every millisecond."""
SESSIONS = 128
"""Gradio copies every component's settings for each client, and would keep 10,000 copies."""
_QUEUE_NAMES = ("sleep_when_free", "progress_update_sleep_when_free", "ANAYLTICS_CACHE_FREQUENCY")


class WithoutStub(ComponentMeta):
    """For a component with no events of its own. Gradio would write a `.pyi` file beside it."""

    def __new__(cls, *arguments: Any) -> Any:
        return ABCMeta.__new__(cls, *arguments)


def open_tunnel(blocks: gr.Blocks, address: str) -> str:
    """The public URL of a Gradio tunnel to `host:port`."""
    local = urlsplit(f"//{address}")
    try:
        from gradio.networking import setup_tunnel  # here, so that only --share depends on it

        url = setup_tunnel(local.hostname or "", local.port or 80, blocks.share_token, None, None)
    except Exception as error:  # Gradio raises many kinds, from the network and from its binary
        raise SettingsError(f"--share could not open a tunnel: {error}") from error
    return f"https://{urlsplit(url).netloc}"


def close_tunnel(blocks: gr.Blocks) -> None:
    from gradio.tunneling import CURRENT_TUNNELS

    for tunnel in CURRENT_TUNNELS:
        if tunnel.share_token == blocks.share_token:
            tunnel.kill()  # type: ignore[no-untyped-call]


def lighten_queue(blocks: gr.Blocks) -> None:
    """Keep the queue from taking memory, and CPU time from the model."""
    if _has(blocks, "max_threads", "state_session_capacity"):
        blocks.max_threads = MAX_EVENTS  # `launch` takes these two, and mounting does not
        blocks.state_session_capacity = SESSIONS
    blocks.queue()
    if _has(blocks, "_queue") and _has(queue := blocks._queue, *_QUEUE_NAMES):
        queue.sleep_when_free = QUEUE_POLL
        queue.progress_update_sleep_when_free = 1  # nothing here uses gr.Progress
        # After every event it would summarise the last 10,000 with pandas, for a page that is off.
        queue.ANAYLTICS_CACHE_FREQUENCY = sys.maxsize


def _has(part: object, *names: str) -> bool:
    if missing := ", ".join(name for name in names if not hasattr(part, name)):
        log.warning("Gradio %s has no %s, so its queue runs untuned.", gr.__version__, missing)
    return not missing
