"""What a very long chat costs its owner and everyone else: `python -m benchmarks.long_chat`.

Prints Markdown. Figures are medians, with the lowest and highest run in brackets.
"""

import argparse
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.growth import prose
from benchmarks.harness.browser import OURS, chromium, visitors
from benchmarks.harness.contest import summary
from benchmarks.harness.server import Server, tokendial
from tests.support.page_client import PageClient
from tokendial.storage.conversations.store import FILE, Store
from tokendial.storage.conversations.tree import Conversation, Node, ReplyRecord

MODEL = "llama.cpp:HuggingFaceTB/SmolLM2-135M-Instruct"
STOPWATCH = Path(__file__).with_name("long_chat.js").read_text("utf-8")
SECRET = """async () => (await tokendial.load("static/memory.js")).saved.get("visitor")"""
PAUSE = 0.02
"""Seconds between the other visitor's requests."""
Work = Callable[[], float]
"""Returns the milliseconds that it took."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--messages", type=int, default=4000, help="of 500 characters each")
    parser.add_argument("--repeats", type=int, default=5, help="rounds, after one to warm up")
    args = parser.parse_args()

    with (
        tokendial("--model", args.model, "--feedback") as server,
        chromium() as browser,
        visitors(browser, server, OURS, 1, {"max_tokens": 1}) as (page,),
    ):
        owner = PageClient(server.url, page.evaluate(SECRET))
        chat = store_for(owner, server, talk(args.messages, args.model))
        page.reload()
        works = {
            "Nothing, for a second": timed(lambda: time.sleep(1)),
            "Open it, from the click until it is drawn": lambda: open_in(page, chat.id),
            "Fetch it 30 times at once": timed(lambda: fetch_together(owner, chat.id)),
            "List the conversations": timed(lambda: owner("chat.search")),
            "Search it, finding nothing": timed(lambda: owner("chat.search", words="albatross")),
            "Fetch its ratings": timed(lambda: owner("feedback.given", conversation=chat.id)),
            "Send a message, for a reply of one token": timed(lambda: send(owner, chat)),
        }
        other = visitor(server)
        print("| Work | ms | Another visitor's slowest request meanwhile, ms |\n|---|--:|--:|")
        for name, work in works.items():
            runs = [beside(work, other) for _ in range(args.repeats + 1)][1:]
            own, others = zip(*runs, strict=True)
            print(f"| {name} | {summary(own)} | {summary(others)} |", flush=True)


def talk(messages: int, model: str) -> Conversation:
    conversation = Conversation()
    for turn in range(messages):
        record = ReplyRecord(model=model, sampling={"seed": turn}, finish="stop")
        role, reply = ("assistant", record) if turn % 2 else ("user", None)
        node = Node(parent=conversation.head, role=role, content=prose(500, turn), reply=reply)
        conversation.add(node)
    return conversation


def store_for(client: PageClient, server: Server, conversation: Conversation) -> Conversation:
    """Written beside the app, as an import would bring no traces and could not be rated."""
    assert server.data_dir
    owner = "browser:benchmark"
    with closing(Store(server.data_dir / FILE)) as store:
        store.add_all(owner, [conversation])
        for node in conversation.nodes.values():
            if node.reply:
                store.update(owner, conversation.id, node, {"tokens": []})
    client("chat.adopt")
    return conversation


def open_in(page: Page, conversation: str) -> float:
    page.get_by_role("button", name="New chat").click()
    row = f'.td-conversation [data-id="{conversation}"]'
    page.locator(row).wait_for()
    page.evaluate(STOPWATCH, {"row": row, "reply": OURS.reply})
    page.locator(row).click()
    return float(page.evaluate("drawn"))


def fetch_together(owner: PageClient, conversation: str) -> None:
    """The other visitor has the same address, which may have 32 requests in flight."""
    with ThreadPoolExecutor(30) as threads:
        list(threads.map(lambda _: owner("chat.open", conversation=conversation), range(30)))


def send(owner: PageClient, conversation: Conversation) -> None:
    setup = {"dials": {"max_tokens": 1}}
    owner.reply(conversation.id, setup, parent=conversation.head, text="And then?")


def visitor(server: Server) -> Work:
    """Someone who opens a short conversation and renames it. They have the owner's address, and
    so share its threads: a visitor from elsewhere waits no longer than this one."""
    client = PageClient(server.url)
    short = client.import_chat("Hello")
    read = timed(lambda: client("chat.open", conversation=short))
    write = timed(lambda: client("chat.rename", conversation=short, title="Hello"))
    return lambda: max(read(), write())


def beside(work: Work, other: Work) -> tuple[float, float]:
    """The time of `work`, and the longest that `other` took while it was repeated meanwhile."""
    done = threading.Event()

    def repeat() -> float:
        slowest = other()
        while not done.wait(PAUSE):
            slowest = max(slowest, other())
        return slowest

    with ThreadPoolExecutor(1) as thread:
        repeating = thread.submit(repeat)
        try:
            own = work()
        finally:
            done.set()
    return own, repeating.result()


def timed(action: Callable[[], object]) -> Work:
    def work() -> float:
        start = time.perf_counter()
        action()
        return (time.perf_counter() - start) * 1000

    return work


if __name__ == "__main__":
    main()
