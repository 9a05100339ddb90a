"""The rows of the speed table that need a browser."""

import json
import statistics
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from playwright.sync_api import Browser

from benchmarks.harness import prompts
from benchmarks.harness.browser import OURS, PLAIN, Layout, ask, chromium, visitors
from benchmarks.harness.client import Timed, chat, total_speed
from benchmarks.harness.contest import Comparison, alone, duel, in_turn
from benchmarks.harness.field import Field
from benchmarks.harness.server import Server
from benchmarks.peers.libraries import DecodeLoop
from benchmarks.rows import SAMPLING, one
from tests.support.page_client import PageClient
from tokendial.storage.conversations.tree import new_id

LONG_REPLY = 4000
VISITORS = 8


def overhead(field: Field) -> Iterator[Comparison]:
    bare = DecodeLoop(field.gguf, field.threads)
    with field.tokendial("llama.cpp") as ours, chromium() as browser:
        contenders = {
            "bare": alone(lambda _: bare.speed(field.tokens), ours),
            "over SSE": partial(one, field.tokens, SAMPLING, ours),
            "in the page": lambda n: _crowd(browser, ours, OURS, 1, field.tokens, n)[0].speed,
        }
        runs = in_turn(contenders, field.repeats)
    api, page = runs["over SSE"], runs["in the page"]
    yield Comparison("One stream over SSE", field.name, api, "bare decode loop", runs["bare"])
    yield Comparison("One stream in the page", field.name, page, "our API", api)


def browsers(field: Field) -> Iterator[Comparison]:
    def visit(server: Server, round: int) -> list[Timed]:
        layout, count = OURS if server is ours else PLAIN, VISITORS if round else 1
        return _crowd(browser, server, layout, count, field.short_tokens, round)

    for library in ("llama.cpp", "transformers"):
        with (
            field.tokendial(library) as ours,
            field.chat_interface(library, SAMPLING) as plain,
            chromium() as browser,
        ):
            runs = duel(ours, plain, visit, field.repeats)
        setting, peer = f"{field.name}, {library}", "gr.ChatInterface"
        speeds = [[total_speed(replies) for replies in run] for run in runs]
        waits = [[max(reply.wait for reply in replies) for replies in run] for run in runs]
        yield Comparison("8 browsers", setting, speeds[0], peer, speeds[1])
        yield Comparison("8 browsers, slowest first token", setting, waits[0], peer, waits[1], "ms")


def long_chat(field: Field) -> Iterator[Comparison]:
    """One round: a reply this long takes minutes, and is its own average."""
    history, question = prompts.history(50, 900, "long"), prompts.story("long")
    dials = _endless(LONG_REPLY) | {"seed": 1, "repetition_penalty": 1.1}
    sizes: list[int] = []

    def in_the_page(_: int) -> float:
        with visitors(browser, ours, OURS, 1, dials) as (page,):
            file = {"name": "chat.json", "mimeType": "application/json"}
            data = json.dumps({"messages": history}).encode()
            page.locator(".td-sidebar input[type=file]").set_input_files({**file, "buffer": data})
            page.locator(OURS.reply).first.wait_for(state="attached")
            network = page.context.new_cdp_session(page)
            network.on("Network.dataReceived", lambda event: sizes.append(event["dataLength"]))
            network.send("Network.enable")
            return ask([page], OURS, [question[0]["content"]], LONG_REPLY)[0].speed

    flags = ["--context", 8192, "--no-speculate"]
    with field.tokendial("llama.cpp", *flags) as ours, chromium() as browser:
        contenders = {
            "page": in_the_page,
            "api": lambda _: chat(ours, [*history, *question], **dials).speed,
        }
        runs = in_turn(contenders, 1, warm_up=False)
    tenth = len(sizes) // 10
    early, late = (statistics.median(part) for part in (sizes[:tenth], sizes[-tenth:]))
    setting = f"{field.name}, {early:,.0f} bytes an update at first, {late:,.0f} at last"
    yield Comparison("Page, long chat and reply", setting, runs["page"], "our API", runs["api"])


def _crowd(
    browser: Browser, server: Server, layout: Layout, count: int, tokens: int, round: int
) -> list[Timed]:
    texts = [
        prompts.story(("page", count, round, visitor))[0]["content"] for visitor in range(count)
    ]
    with visitors(browser, server, layout, count, _endless(tokens)) as pages:
        return ask(pages, layout, texts, tokens)


def _endless(tokens: int) -> dict[str, Any]:
    return {**SAMPLING, "max_tokens": tokens, "ignore_eos": True}


def after_typing(field: Field) -> Iterator[Comparison]:
    """A file of 1,000 tokens is attached, and its question takes 15 s to type, or no time."""

    def ask(typing: float, round: int) -> float:
        page, conversation = PageClient(ours.url), new_id()
        files = [{"name": "notes.txt", "text": prompts.prose(1000, (typing, round))}]
        draft = {"setup": {"dials": {"max_tokens": 1}}, "attachments": files}
        if typing:
            page("chat.read_ahead", conversation=conversation, text="", **draft)
            time.sleep(typing)
        sent = time.perf_counter()
        page.reply(conversation, text="What are these notes about?", **draft)
        return (time.perf_counter() - sent) * 1000

    with field.tokendial("llama.cpp") as ours:
        contenders = {"typed": partial(ask, 15), "cold": partial(ask, 0)}
        a, b = in_turn(contenders, field.repeats, warm_up=False).values()
    yield Comparison("First token about a file", field.name, a, "sent at once", b, "ms")
