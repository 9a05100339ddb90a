"""The rows of the speed table that a program can measure. `page_rows` has those with a browser."""

import json
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks.harness import prompts
from benchmarks.harness.client import Timed, chat, together, total_speed
from benchmarks.harness.contest import Comparison, in_turn, summary
from benchmarks.harness.field import Field
from benchmarks.harness.server import Server
from benchmarks.peers.libraries import PROMPT_TOKENS, Generate

DIALS = {"temperature": 0.8, "top_p": 0.95}
STAGGER = 0.25  # seconds between arrivals


def settings(field: Field) -> Iterator[tuple[str, dict[str, Any]]]:
    yield f"{field.name}, top_k 40", {**DIALS, "top_k": 40}
    yield f"{field.name}, top_k off", {**DIALS, "top_k": 0}


def one(server: Server, tokens: int, dials: dict[str, Any], round: int) -> float:
    (reply,) = _whole(
        [chat(server, prompts.story((dials, round)), max_tokens=tokens, **dials)], tokens
    )
    return reply.speed


def many(
    server: Server, count: int, gap: float, tokens: int, dials: dict[str, Any], round: int
) -> float:
    chats = [prompts.story((dials, count, round, stream)) for stream in range(count)]
    return total_speed(_whole(together(server, chats, gap, max_tokens=tokens, **dials), tokens))


def llama_one(field: Field) -> Iterator[Comparison]:
    with field.tokendial("llama.cpp") as ours, field.llama_server(slots=1) as peer:
        for setting, dials in settings(field):
            contenders = {
                "ours": partial(one, ours, field.tokens, dials),
                "llama-server": partial(one, peer, field.tokens, dials),
                "llama-bench": lambda _: field.llama_bench(PROMPT_TOKENS),
            }
            runs = in_turn(contenders, field.repeats)
            for name, target in (("llama-server", 1.0), ("llama-bench", 0.95)):
                yield Comparison("One stream", setting, runs["ours"], name, runs[name], target)


def llama_eight(field: Field) -> Iterator[Comparison]:
    with field.tokendial("llama.cpp") as ours, field.llama_server() as peer:
        for setting, dials in settings(field):
            runs = _duel(
                field, ours, peer, lambda s, d=dials: partial(many, s, 8, 0, field.tokens, d)
            )
            yield Comparison("8 streams", setting, runs[0], "llama-server -np 8", runs[1], 1.1)
        ours_mb, peer_mb = [ours.megabytes()], [peer.megabytes()]
        yield Comparison(
            "Memory, 8 streams", field.name, ours_mb, "llama-server", peer_mb, 300, "MB"
        )
        if any("libtorch" in part.path for part in ours.process.memory_maps()):
            raise RuntimeError("Tokendial imported torch to serve a GGUF.")


def python_server(field: Field) -> Iterator[Comparison]:
    with field.tokendial("llama.cpp") as ours, field.llama_cpp_python() as peer:
        for setting, dials in settings(field):
            runs = _duel(
                field, ours, peer, lambda s, d=dials: partial(many, s, 8, 0, field.tokens, d)
            )
            yield Comparison("8 streams", setting, runs[0], "llama-cpp-python", runs[1], 2)


def transformers_one(field: Field) -> Iterator[Comparison]:
    bare = Generate(field.model, field.dtype, field.threads)
    with field.tokendial("transformers") as ours:
        for setting, dials in settings(field):
            contenders = {
                "ours": partial(one, ours, field.tokens, dials),
                "peer": lambda n, d=dials: bare.speed(prompts.story((d, n)), field.tokens, **d),
            }
            runs = in_turn(contenders, field.repeats)
            work = "One stream, transformers"
            yield Comparison(work, setting, runs["ours"], "generate()", runs["peer"], 1.5)


def transformers_eight(field: Field) -> Iterator[Comparison]:
    with field.tokendial("transformers") as ours, field.transformers_serve() as peer:
        for setting, dials in settings(field):
            config = {"do_sample": True, "eos_token_id": -1, "top_k": dials["top_k"]}
            spelled = {**DIALS, "generation_config": json.dumps(config)}
            contenders = {
                "ours": partial(many, ours, 8, STAGGER, field.tokens, dials),
                "peer": partial(many, peer, 8, STAGGER, field.tokens, spelled),
            }
            runs = in_turn(contenders, field.repeats)
            work = "8 staggered streams, transformers"
            yield Comparison(work, setting, runs["ours"], "transformers serve", runs["peer"], 1.3)


def turn_ten(field: Field) -> Iterator[Comparison]:
    """Four visitors take turns. The round that warms up is turn 9."""

    def visitors(server: Server) -> Callable[[int], float]:
        chats = [list(prompts.history(8, 1950, visitor)) for visitor in range(4)]

        def take_turns(round: int) -> float:
            waits = []
            for visitor, messages in enumerate(chats):
                messages.append({"role": "user", "content": prompts.prose(18, (round, visitor))})
                reply = chat(server, messages, max_tokens=16, top_k=40, **DIALS)
                messages.append({"role": "assistant", "content": reply.text})
                waits.append(reply.wait)
            return statistics.mean(waits)

        return take_turns

    with field.tokendial("llama.cpp") as ours, field.llama_server() as peer:
        runs = _duel(field, ours, peer, visitors)
    yield Comparison(
        "First token of turn 10", field.name, runs[0], "llama-server", runs[1], 1, "ms"
    )


def new_visitor(field: Field) -> Iterator[Comparison]:
    def arrive(system: object, round: int) -> float:
        messages = [{"role": "system", "content": prompts.prose(1000, system)}]
        return chat(ours, [*messages, *prompts.story(round)], max_tokens=2, top_k=40, **DIALS).wait

    with field.tokendial("llama.cpp") as ours:
        contenders = {"known": partial(arrive, "known"), "cold": lambda n: arrive(n, n)}
        runs = in_turn(contenders, field.repeats)
    work = "First token, known system prompt"
    yield Comparison(work, field.name, runs["known"], "our cold start", runs["cold"], 10, "ms")


def rewriting(field: Field) -> Iterator[Comparison]:
    def copy(server: Server) -> Callable[[int], Timed]:
        dials = {"max_tokens": 128, "top_k": 40, "ignore_eos": False, **DIALS}
        return lambda round: chat(server, prompts.rewrite(), seed=round, **dials)

    with (
        field.tokendial("llama.cpp") as fast,
        field.tokendial("llama.cpp", "--no-speculate") as plain,
    ):
        guessed, decoded = _duel(field, fast, plain, copy)
    same = sum(a.text == b.text for a, b in zip(guessed, decoded, strict=True))
    setting = f"{field.name}, same text in {same} of {field.repeats}"
    ours, theirs = ([reply.speed for reply in replies] for replies in (guessed, decoded))
    yield Comparison("Rewriting a pasted text", setting, ours, "our plain decoding", theirs, 1.5)


def curve(field: Field) -> Iterator[str]:
    yield f"\n| Streams, {field.name} | Tokendial, tok/s | llama-server, tok/s |\n|---|---|---|"
    wide = ["--parallel", 64, "--cache-tokens", 32768]
    dials, tokens = {**DIALS, "top_k": 40}, field.tokens // 2
    with field.tokendial("llama.cpp", *wide) as ours, field.llama_server(slots=64) as peer:
        for count in (1, 2, 4, 8, 16, 32, 64):
            runs = _duel(
                field, ours, peer, lambda s, n=count: partial(many, s, n, 0, tokens, dials)
            )
            yield f"| {count} | {summary(runs[0])} | {summary(runs[1])} |"


def _duel(
    field: Field, ours: Server, peer: Server, make: Callable[[Server], Callable[[int], Any]]
) -> list[list[Any]]:
    return list(in_turn({"ours": make(ours), "peer": make(peer)}, field.repeats).values())


def _whole(replies: list[Timed], tokens: int) -> list[Timed]:
    """A server that stopped early did less work. One without usage merges a character's tokens."""
    if short := [reply.tokens for reply in replies if reply.tokens < tokens * 0.9]:
        raise RuntimeError(f"Replies of {short} tokens, where {tokens} were asked for.")
    return replies
