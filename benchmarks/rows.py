"""The rows of the speed table that a program can measure. `page_rows` has those with a browser."""

import itertools
import json
import random
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any

from benchmarks.harness import prompts
from benchmarks.harness.client import Timed, chat, together, total_speed
from benchmarks.harness.contest import Comparison, alone, contest, duel, in_turn, ratios, summary
from benchmarks.harness.field import Field
from benchmarks.harness.server import Server
from benchmarks.peers.libraries import Generate

Dials = dict[str, Any]
DIALS = {"temperature": 0.8, "top_p": 0.95}
SAMPLING = {**DIALS, "top_k": 40}
FIRST_WORD = {"temperature": 0, "max_tokens": 2}  # the first token may be only a space
WARM_UP_TOKENS = 16
STAGGER = 0.25  # seconds between arrivals


def settings(field: Field) -> Iterator[tuple[str, Dials]]:
    yield f"{field.name}, top_k 40", SAMPLING
    yield f"{field.name}, top_k off", {**DIALS, "top_k": 0}


def one(tokens: int, dials: Dials, server: Server, round: int) -> float:
    tokens = tokens if round else WARM_UP_TOKENS
    reply = chat(server, prompts.story((dials, round)), max_tokens=tokens, **dials)
    return _whole([reply], tokens)[0].speed


def many(count: int, gap: float, tokens: int, dials: Dials, server: Server, round: int) -> float:
    tokens = tokens if round else WARM_UP_TOKENS
    chats = [prompts.story((dials, count, round, stream)) for stream in range(count)]
    return total_speed(_whole(together(server, chats, gap, max_tokens=tokens, **dials), tokens))


def short_streams(field: Field) -> Iterator[Comparison]:
    with (
        field.tokendial("llama.cpp") as ours,
        field.llama_server_with() as usual,
        field.llama_server() as tuned,
    ):
        servers = {"ours": ours, "llama-server": usual, "llama-server, tuned": tuned}
        loads = {
            "One short stream": partial(one, field.tokens, SAMPLING),
            "8 short streams": partial(many, 8, 0, field.short_tokens, SAMPLING),
        }
        for work, load in loads.items():
            runs = contest(servers, load, field.close_repeats)
            for peer in list(servers)[1:]:
                yield Comparison(work, field.name, runs["ours"], peer, runs[peer])
        a, b = [ours.megabytes()], [tuned.megabytes()]
        yield Comparison("Memory", field.name, a, "llama-server, tuned", b, "MB")
        if any("libtorch" in part.path for each in ours.family for part in each.memory_maps()):
            raise RuntimeError("Tokendial imported torch to serve a GGUF.")


def depth(field: Field) -> Iterator[Comparison]:
    """The round that warms up reads the conversation. Guessing ahead would flatter ours."""
    document = prompts.prose(1950, "depth")

    def go_on(server: Server, round: int) -> float:
        messages = [{"role": "user", "content": f"{document} Write story {round} about this."}]
        tokens = field.short_tokens // 2
        return _whole([chat(server, messages, max_tokens=tokens, **SAMPLING)], tokens)[0].speed

    ours = partial(field.tokendial, "llama.cpp", "--no-speculate")
    with ExitStack() as running:
        starters = {
            "ours": ours,
            "ours, flash attention off": partial(ours, "--flash-attention", "off"),
            "llama-server": field.llama_server_with,
            "llama-server, tuned, flash attention on": partial(field.llama_server, 1, "on"),
            "llama-server, tuned, flash attention off": partial(field.llama_server, 1, "off"),
        }
        servers = {name: running.enter_context(start()) for name, start in starters.items()}
        runs = contest(servers, go_on, field.close_repeats)
    for peer in list(servers)[1:]:
        yield Comparison("Decoding at a depth of 2,000", field.name, runs["ours"], peer, runs[peer])


def python_server(field: Field) -> Iterator[Comparison]:
    with field.tokendial("llama.cpp") as ours, field.llama_cpp_python() as peer:
        for setting, dials in settings(field):
            a, b = duel(ours, peer, partial(many, 8, 0, field.short_tokens, dials), field.repeats)
            yield Comparison("8 streams", setting, a, "llama-cpp-python", b)


def transformers_one(field: Field) -> Iterator[Comparison]:
    bare = Generate(field.model, field.dtype, field.threads)

    def generate(dials: Dials, round: int) -> float:
        tokens = field.short_tokens if round else WARM_UP_TOKENS
        return bare.speed(prompts.story((dials, round)), tokens, **dials)

    with field.tokendial("transformers") as ours:
        for setting, dials in settings(field):
            contenders = {
                "ours": partial(one, field.short_tokens, dials, ours),
                "peer": alone(partial(generate, dials), ours),
            }
            a, b = in_turn(contenders, field.repeats).values()
            yield Comparison("One stream, transformers", setting, a, "generate()", b)


def transformers_eight(field: Field) -> Iterator[Comparison]:
    def arrive(dials: Dials, server: Server, round: int) -> float:
        if server is peer:  # which has no field for top_k or for ignoring the end
            config = {"do_sample": True, "eos_token_id": -1, "top_k": dials["top_k"]}
            dials = {**DIALS, "generation_config": json.dumps(config)}
        return many(8, STAGGER, field.short_tokens, dials, server, round)

    with field.tokendial("transformers") as ours, field.transformers_serve() as peer:
        for setting, dials in settings(field):
            a, b = duel(ours, peer, partial(arrive, dials), field.repeats)
            work = "8 staggered streams, transformers"
            yield Comparison(work, setting, a, "transformers serve", b)


def turn_ten(field: Field) -> Iterator[Comparison]:
    """Four visitors take turns. The round that warms up is turn 9."""
    chats: dict[tuple[int, int], list[Any]] = {}

    def take_turn(server: Server, visitor: int, round: int) -> float:
        messages = chats.setdefault((server.port, visitor), [*prompts.history(8, 1950, visitor)])
        messages.append({"role": "user", "content": prompts.prose(18, (round, visitor))})
        reply = chat(server, messages, max_tokens=16, **SAMPLING)
        messages.append({"role": "assistant", "content": reply.text})
        return reply.wait

    def take_turns(server: Server, round: int) -> float:
        return statistics.mean(take_turn(server, visitor, round) for visitor in range(4))

    with field.tokendial("llama.cpp") as ours, field.llama_server() as peer:
        a, b = duel(ours, peer, take_turns, field.repeats)
    yield Comparison("First token of turn 10", field.name, a, "llama-server", b, "ms")


def new_visitor(field: Field) -> Iterator[Comparison]:
    def arrive(system: object, round: int) -> float:
        messages = [{"role": "system", "content": prompts.prose(1000, system)}]
        return chat(ours, [*messages, *prompts.story(round)], max_tokens=2, **SAMPLING).wait

    with field.tokendial("llama.cpp") as ours:
        contenders = {"known": partial(arrive, "known"), "cold": lambda n: arrive(n, n)}
        a, b = in_turn(contenders, field.repeats).values()
    work = "First token, known system prompt"
    yield Comparison(work, field.name, a, "our cold start", b, "ms")


def beside_long_prompt(field: Field) -> Iterator[Comparison]:
    """Someone says hello every few seconds while the model reads a prompt of 3,900 tokens."""
    numbers = itertools.count()

    def hello() -> float:
        time.sleep(random.Random(number := next(numbers)).uniform(1, 3))
        return chat(ours, [{"role": "user", "content": f"{number}. Hi"}], **FIRST_WORD).wait

    for flash in ("on", "off"):
        with (
            field.tokendial("llama.cpp", "--flash-attention", flash) as ours,
            ThreadPoolExecutor(1) as thread,
        ):
            quiet = statistics.median(hello() for _ in range(7))
            document = [{"role": "user", "content": prompts.prose(3900, "document")}]
            reading, waits = thread.submit(chat, ours, document, **FIRST_WORD), []
            while not reading.done():
                waits.append(hello())
            seconds = reading.result().wait / 1000
        setting = f"{field.name}, flash attention {flash}, which read it in {seconds:.0f} s"
        work = "First token beside a long prompt"
        yield Comparison(work, setting, waits, "itself alone", [quiet] * len(waits), "ms")


def rewriting(field: Field) -> Iterator[Comparison]:
    def copy(server: Server, round: int) -> Timed:
        fields = {"max_tokens": field.tokens, "ignore_eos": False, "seed": round}
        return chat(server, prompts.rewrite(), **fields, **SAMPLING)

    with (
        field.tokendial("llama.cpp") as fast,
        field.tokendial("llama.cpp", "--no-speculate") as plain,
    ):
        guessed, decoded = duel(fast, plain, copy, field.close_repeats)
    same = sum(a.text == b.text for a, b in zip(guessed, decoded, strict=True))
    setting = f"{field.name}, same text in {same} of {len(guessed)}"
    a, b = ([reply.speed for reply in replies] for replies in (guessed, decoded))
    yield Comparison("Rewriting a pasted text", setting, a, "our plain decoding", b)


def curve(field: Field) -> Iterator[str]:
    yield f"\n| Streams, {field.name} | Tokendial, tok/s | llama-server, tok/s | Ratio |"
    yield "|---" * 4 + "|"
    wide = ["--parallel", 64, "--cache-tokens", 32768]
    with field.tokendial("llama.cpp", *wide) as ours:
        for count in (1, 2, 4, 8, 16, 32, 64):
            load = partial(many, count, 0, field.short_tokens // 2, SAMPLING)
            with field.llama_server(slots=count) as peer:
                a, b = duel(ours, peer, load, field.repeats)
            yield f"| {count} | {summary(a)} | {summary(b)} | {summary(ratios(a, b), 2)} |"


def _whole(replies: list[Timed], tokens: int) -> list[Timed]:
    """A server that stopped early did less work. One without usage merges a character's tokens."""
    if short := [reply.tokens for reply in replies if reply.tokens < tokens * 0.9]:
        raise RuntimeError(f"Replies of {short} tokens, where {tokens} were asked for.")
    return replies
