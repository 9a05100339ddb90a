"""Our own code's time and memory at the usual size and at ten times: `python -m benchmarks.growth`.

Prints Markdown. Time is the median of a few runs. Memory is the peak of Python's allocations, so
it leaves out what SQLite and the tokenizer keep in C.
"""

import argparse
import random
import statistics
import tempfile
import timeit
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from tokendial.core import Message, Request
from tokendial.core.prompt.prompter import Prompter
from tokendial.engines import EngineOptions
from tokendial.engines.models.fetch import fetch_text_files
from tokendial.engines.models.folder import FolderTokenizer, read_card
from tokendial.engines.progress import silent
from tokendial.engines.prompting import make_prompter
from tokendial.storage.conversations import exchange
from tokendial.storage.conversations.store import Store
from tokendial.storage.conversations.tree import Conversation, Node
from tokendial.ui.chat.history import LISTED
from tokendial.ui.chat.views import conversation_view
from tokendial.ui.markdown import GrowingText, render_blocks

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 2**17
"""Holds the largest case, so that nothing is refused or left out."""
WORDS = ["the", "tide", "turns", "at", "**noon**", "and", "boats", "leave", "`harbour`", "early."]
OWNER = "user:ada"
Cases = Iterator[tuple[str, Callable[[], object]]]


def prose(characters: int, seed: int = 0) -> str:
    dice, text = random.Random(seed), ""
    while len(text) < characters:
        text += " ".join(dice.choices(WORDS, k=40)) + "\n\n"
    return text[:characters]


def talk(messages: int) -> Conversation:
    conversation = Conversation()
    for turn in range(messages):
        role = "assistant" if turn % 2 else "user"
        conversation.add(Node(parent=conversation.head, role=role, content=prose(500, turn)))
    return conversation


def message(characters: int, prompter: Prompter, _: Store) -> Cases:
    text = prose(characters)

    def stream() -> None:
        growing = GrowingText()
        for at in range(0, len(text), 20):
            growing.add(text[at : at + 20])

    for name, content in (("", text), (", no spaces", "".join(text.split()))):
        request = Request([Message("user", content)])
        yield f"Prepare the prompt{name}", lambda request=request: prompter.prepare(request)
    yield "Draw it", lambda: render_blocks(text)
    yield "Draw it as it streams", stream


def history(messages: int, prompter: Prompter, store: Store) -> Cases:
    store.add_all(OWNER, [conversation := talk(messages)])
    request = Request(conversation.messages(conversation.head, ""), overflow="drop_oldest")
    exported = exchange.to_json([conversation]).encode()
    yield "Prepare the prompt", lambda: prompter.prepare(request)
    yield "Open and draw it", lambda: conversation_view(store.page(OWNER, conversation.id))
    yield "Export it", lambda: exchange.to_json([conversation])
    yield "Read it as an import", lambda: exchange.read(exported, "file.json")


def stored(conversations: int, _: Prompter, store: Store) -> Cases:
    nodes = talk(10).nodes
    everything = [Conversation(title=f"Chat {n}", nodes=nodes) for n in range(conversations)]
    store.add_all(OWNER, everything)
    yield "List them", lambda: store.search(OWNER, "", LISTED)
    yield "Search them, finding nothing", lambda: store.search(OWNER, "albatross", LISTED)
    yield "Open one", lambda: store.page(OWNER, everything[0].id)


SIZES = (
    ("A message of {:,} characters", 2000, message),
    ("A history of {:,} messages", 20, history),
    ("{:,} stored conversations", 200, stored),
)


def measure(work: Callable[[], object], runs: int) -> tuple[float, float]:
    """Milliseconds and kilobytes. Tracing slows the work, so it has a run of its own."""
    work()
    seconds = statistics.median(timeit.repeat(work, repeat=runs, number=1))
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return seconds * 1000, peak / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=7)
    runs = parser.parse_args().runs
    options = EngineOptions()
    folder = fetch_text_files(MODEL, options, silent)
    card, tokenizer = read_card(folder, MODEL), FolderTokenizer(folder)
    prompter = make_prompter(card, tokenizer, options, CONTEXT)

    print("| Usual size | Work | ms | ms at 10 times | kB | kB at 10 times |")
    print("|---|---|--:|--:|--:|--:|")
    for title, usual, cases in SIZES:
        small, large = {}, {}
        for size, figures in ((usual, small), (10 * usual, large)):
            with tempfile.TemporaryDirectory() as data, closing(Store(Path(data, "db"))) as store:
                for name, work in cases(size, prompter, store):
                    figures[name] = measure(work, runs)
        for name, (time, memory) in small.items():
            cells = f"{time:.2f} | {large[name][0]:.2f} | {memory:,.0f} | {large[name][1]:,.0f}"
            print(f"| {title.format(usual)} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
