"""Every use of Gradio's undocumented names. They are why its pin allows one minor version."""

import asyncio
import logging
import sys
from typing import Any
from urllib.parse import urlsplit

import gradio as gr

from tokendial.core.errors import SettingsError

log = logging.getLogger(__name__)

MAX_EVENTS = 512
"""Events that may run at once. Ours hold no thread, and the catalog has the real limits."""
IDLE_POLL, BACKLOG_POLL = 0.25, 0.01
SESSIONS = 128
"""Gradio copies every component's settings for each tab, and would keep 10,000 tabs' copies. The
page holds no state there, so a tab whose copy was dropped just gets a new one."""
_QUEUE_NAMES = (
    *("push", "start_processing", "stopped", "_cancel_asyncio_tasks", "__len__"),
    *("sleep_when_free", "progress_update_sleep_when_free", "ANAYLTICS_CACHE_FREQUENCY"),
)


def payload_of(event: gr.EventData) -> Any:
    """What a script passed to `trigger`, unchecked."""
    return event._data


async def user_of(request: gr.Request) -> str | None:
    """Gradio hands a server function the bare request, which does not name the user."""
    user: str | None = await request.app.get_current_user(request)
    return user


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
    """Keep the queue from taking memory, and time from the model that shares its GIL."""
    if _has(blocks, "max_threads", "state_session_capacity"):
        blocks.max_threads = MAX_EVENTS  # `launch` takes these two, and mounting does not
        blocks.state_session_capacity = SESSIONS
    blocks.queue()
    if _has(blocks, "_queue") and _has(queue := blocks._queue, *_QUEUE_NAMES):
        queue.sleep_when_free = IDLE_POLL  # or it wakes every millisecond
        queue.push = _Dispatcher(queue).push  # type: ignore[method-assign]
        queue.progress_update_sleep_when_free = 1  # nothing here uses gr.Progress
        # After every event it would summarise the last 10,000 with pandas, for a page that is off.
        queue.ANAYLTICS_CACHE_FREQUENCY = sys.maxsize


def _has(part: object, *names: str) -> bool:
    if missing := ", ".join(name for name in names if not hasattr(part, name)):
        log.warning("Gradio %s has no %s, so its queue runs untuned.", gr.__version__, missing)
    return not missing


class _Dispatcher:
    """Starts an event when it arrives, where Gradio would find it at its next poll.

    It runs a second copy of Gradio's loop, and stands in for the queue there. That copy ends when
    no event waits, and its clean-up is disarmed, since the real queue goes on.
    """

    sleep_when_free = BACKLOG_POLL

    def __init__(self, queue: Any) -> None:
        self._queue, self._push = queue, queue.push
        self._task: asyncio.Task[None] | None = None

    async def push(self, *arguments: Any, **named: Any) -> Any:
        answer = await self._push(*arguments, **named)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(type(self._queue).start_processing(self))
        return answer

    @property
    def stopped(self) -> bool:
        return self._queue.stopped or not len(self)

    @stopped.setter
    def stopped(self, _: bool) -> None:
        pass

    def _cancel_asyncio_tasks(self) -> None:
        pass

    def __len__(self) -> int:
        return len(self._queue)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._queue, name)
