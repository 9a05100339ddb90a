"""Visitors in Chromium, on Tokendial's page or on a plain `gr.ChatInterface`."""

import contextlib
import json
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.harness.client import Timed
from benchmarks.harness.server import Server
from tests.support import programs
from tests.support.browser import type_into

STOPWATCH = Path(__file__).with_name("stopwatch.js").read_text("utf-8")


@dataclass(frozen=True)
class Layout:
    """CSS selectors for the parts of a chat page."""

    ready: str
    box: str
    reply: str
    busy: str


OURS = Layout(
    ".td-room[data-ready]", ".td-composer textarea", ".td-answer", ".td-assistant[aria-busy=true]"
)
PLAIN = Layout("textarea", "textarea", "[data-testid=bot]", ".stop-button")


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        path = programs.chromium()
        with playwright.chromium.launch(executable_path=path, args=["--disable-gpu"]) as browser:
            yield browser


@contextlib.contextmanager
def visitors(
    browser: Browser, server: Server, layout: Layout, count: int, dials: Mapping[str, Any]
) -> Iterator[list[Page]]:
    """New visitors, each with a browser profile of their own. The link sets our page's dials."""
    link = urlencode({name: json.dumps(value) for name, value in dials.items()})
    with contextlib.ExitStack() as profiles:
        pages = []
        for _ in range(count):
            profile = profiles.enter_context(browser.new_context(reduced_motion="reduce"))
            profile.set_default_timeout(120_000)
            pages.append(page := profile.new_page())
            page.goto(f"{server.url}/?{link}")
            page.locator(layout.ready).wait_for()
            if layout is OURS:
                page.wait_for_function("!location.search")
        time.sleep(1)
        yield pages


def ask(pages: Sequence[Page], layout: Layout, texts: Sequence[str], tokens: int) -> list[Timed]:
    """Send a message from each page at once, and wait until every reply is whole."""
    for page, text in zip(pages, texts, strict=True):
        type_into(page.locator(layout.box), text)
        page.evaluate(STOPWATCH, {"reply": layout.reply, "box": layout.box})
    for page in pages:
        page.keyboard.press("Enter")
    replies = []
    for page in pages:
        done = f"stopwatch.last && !document.querySelector('{layout.busy}')"
        page.wait_for_function(done, polling=500, timeout=1_800_000)
        times = page.evaluate("stopwatch")
        text = page.locator(layout.reply).last.inner_text()
        replies.append(Timed(text, tokens, *(times[at] / 1000 for at in ("sent", "first", "last"))))
    return replies
