"""Keeps Gradio's queue from taking memory, and time from the model that shares its GIL."""

import asyncio
import sys
from typing import Any

import gradio as gr
from gradio.queueing import Queue

MAX_EVENTS = 512
"""Events that may run at once. Ours hold no thread, and the catalog has the real limits."""
IDLE_POLL, BACKLOG_POLL = 0.25, 0.01
SESSIONS = 128
"""Gradio copies every component's settings for each tab, and would keep 10,000 tabs' copies. The
page holds no state there, so a tab whose copy was dropped just gets a new one."""


def lighten_queue(blocks: gr.Blocks) -> None:
    """Gradio has no public setting for most of this."""
    blocks.max_threads = MAX_EVENTS
    blocks.state_session_capacity = SESSIONS
    queue = blocks.queue()._queue
    queue.sleep_when_free = IDLE_POLL  # or it wakes every millisecond
    queue.push = _Dispatcher(queue).push
    queue.progress_update_sleep_when_free = 1  # nothing here uses gr.Progress
    # After every event it would summarise the last 10,000 with pandas, for a page that is off.
    queue.ANAYLTICS_CACHE_FREQUENCY = sys.maxsize


class _Dispatcher:
    """Starts an event when it arrives, where Gradio would find it at its next poll.

    It runs a second copy of Gradio's loop, and stands in for the queue there. That copy ends when
    no event waits, and its clean-up is disarmed, since the real queue goes on.
    """

    sleep_when_free = BACKLOG_POLL

    def __init__(self, queue: Queue) -> None:
        self._queue, self._push = queue, queue.push
        self._task: asyncio.Task[None] | None = None

    async def push(self, *arguments: Any, **named: Any) -> Any:
        answer = await self._push(*arguments, **named)
        if self._task is None or self._task.done():
            view: Any = self
            self._task = asyncio.create_task(Queue.start_processing(view))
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
