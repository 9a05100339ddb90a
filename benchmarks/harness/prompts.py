"""The texts that are sent. Each call's `key` gives another, so no cache has seen it."""

import random

from benchmarks.harness.client import Conversation

WHO = [
    "keeper",
    "sailor",
    "baker",
    "teacher",
    "farmer",
    "doctor",
    "painter",
    "miller",
    "soldier",
    "merchant",
]
DID = [
    "found",
    "lost",
    "mended",
    "carried",
    "painted",
    "sold",
    "buried",
    "opened",
    "counted",
    "described",
]
WHAT = [
    "lantern",
    "letter",
    "bridge",
    "clock",
    "garden",
    "ladder",
    "compass",
    "basket",
    "window",
    "wagon",
]
WHERE = [
    "harbour",
    "market",
    "forest",
    "station",
    "village",
    "mountain",
    "river",
    "castle",
    "valley",
    "island",
]
SENTENCE_TOKENS = 9

PASTED = """\
The town library will close for repairs on the first of March and open again in the middle of \
May. During that time, readers can borrow books from a van that stops outside the post office \
every Tuesday and Friday morning. Books that fall due while the building is closed may be kept \
without a fine, or left in the green box beside the main door. The children's reading hour moves \
to the hall of the primary school, and the evening history talks will be held in the back room \
of the bakery. The repairs include a new roof, a ramp at the side entrance, and better heating \
for the reading room. The council thanks all readers for their patience."""


def prose(tokens: int, key: object) -> str:
    """About this many tokens of plain sentences."""
    pick = random.Random(str(key)).choice
    return " ".join(
        f"The {pick(WHO)} {pick(DID)} a {pick(WHAT)} near the {pick(WHERE)}."
        for _ in range(tokens // SENTENCE_TOKENS)
    )


def story(key: object) -> Conversation:
    return [{"role": "user", "content": f"{prose(9, key)} Write a long story about it."}]


def history(turns: int, tokens: int, key: object) -> Conversation:
    """`turns` exchanges that add up to about `tokens`, markup included."""
    each = tokens // (2 * turns)
    return [
        {"role": role, "content": prose(each, (key, turn, role))}
        for turn in range(turns)
        for role in ("user", "assistant")
    ]


def rewrite() -> Conversation:
    ask = "Repeat the text above exactly, replacing March with April."
    return [{"role": "user", "content": f"{PASTED}\n\n{ask}"}]
