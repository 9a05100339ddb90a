"""Keeps Gradio's queue from taking memory, and time from the model that shares its GIL."""

import sys

import gradio as gr

MAX_EVENTS = 512
"""Events that may run at once. Ours hold no thread, and the catalog has the real limits."""
IDLE_POLL = 0.01
SESSIONS = 128
"""Gradio copies every component's settings for each tab, and would keep 10,000 tabs' copies. The
page holds no state there, so a tab whose copy was dropped just gets a new one."""


def lighten_queue(blocks: gr.Blocks) -> None:
    """Gradio has no public setting for the last three."""
    blocks.max_threads = MAX_EVENTS
    blocks.state_session_capacity = SESSIONS
    queue = blocks.queue()._queue
    queue.sleep_when_free = IDLE_POLL  # or it wakes every millisecond
    queue.progress_update_sleep_when_free = 1  # nothing here uses gr.Progress
    # After every event it would summarise the last 10,000 with pandas, for a page that is off.
    queue.ANAYLTICS_CACHE_FREQUENCY = sys.maxsize
