"""CPM's `vocabs.txt` as a standard tokenizer: greedy longest match, falling back to bytes."""

import json
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors

from tokendial.core.errors import ModelError
from tokendial.core.unicode import well_formed

UNKNOWN, BOS, EOS = CONTROLS = ("<unk>", "<s>", "</s>")
RESERVED = (*CONTROLS, *(f"<0x{byte:02X}>" for byte in range(256)))
"""Ids 0 to 258, whatever the file calls them. Text never matches them."""
MAX_TOKEN = 256
MAX_BRANCHES = 16


def read_vocabulary(path: Path) -> list[str]:
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ModelError(f"{path} is not UTF-8 text. Name the model's own vocabs.txt.") from None
    tokens = []
    # Not `splitlines`, which also cuts at separators that a token may hold.
    for number, line in enumerate(text.split("\n"), 1):
        if line.startswith('"'):
            try:
                tokens.append(token := json.loads(line, strict=False))
            except ValueError:
                raise ModelError(
                    f"Line {number:,} of {path} is not a whole JSON string, so the file is "
                    "truncated or damaged. Replace it with a good copy."
                ) from None
            if len(token) > MAX_TOKEN:
                raise ModelError(
                    f"Line {number:,} of {path} has more than {MAX_TOKEN} characters, "
                    "which no token has. Name the model's vocabs.txt."
                )
    if len(tokens) < len(RESERVED):
        raise ModelError(
            f"{path} has {len(tokens)} tokens, and a CPM vocabulary has at least {len(RESERVED)}, "
            "each a JSON string on its own line. Name the model's vocabs.txt."
        )
    return tokens


def build_tokenizer(tokens: Sequence[str], *, add_bos: bool) -> Tokenizer:
    """A pattern cuts text into the longest tokens, and a BPE with no merges looks them up."""
    ids = {name: index for index, name in enumerate(RESERVED)}
    for index, token in enumerate(tokens):
        if index >= len(RESERVED) and token and token == well_formed(token):
            ids.setdefault(token, index)
    tokenizer = Tokenizer(
        models.BPE(ids, [], unk_token=UNKNOWN, byte_fallback=True, ignore_merges=True)
    )
    words = sorted(token for token, index in ids.items() if index >= len(RESERVED) and token[1:])
    pattern = "|".join([_longest_of(words), r"[\s\S]"] if words else [r"[\s\S]"])
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(pattern), "isolated")
    tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    tokenizer.add_special_tokens(list(CONTROLS))
    if add_bos:
        tokenizer.post_processor = processors.TemplateProcessing(
            single=f"{BOS} $A", special_tokens=[(BOS, ids[BOS])]
        )
    return tokenizer


def _longest_of(words: Iterable[str]) -> str:
    """The trie of these sorted words, as a pattern. A word that ends here is the last resort."""
    branches, ends = [], False
    for first, group in groupby(words, key=lambda word: word[:1]):
        if first:
            branches.append((first, _escape(first) + _longest_of([word[1:] for word in group])))
        else:
            ends = True
    if len(branches) == 1 and not ends:
        return branches[0][1]
    return f"(?:{_one_of(branches)}){'?' * ends}" if branches else ""


def _one_of(branches: Sequence[tuple[str, str]]) -> str:
    """Alternatives are tried in turn, and Chinese has thousands, so bisect by first character."""
    if len(branches) <= MAX_BRANCHES:
        return "|".join(pattern for _, pattern in branches)
    middle = len(branches) // 2
    return "|".join(
        f"(?=[{_escape(half[0][0])}-{_escape(half[-1][0])}])(?:{_one_of(half)})"
        for half in (branches[:middle], branches[middle:])
    )


def _escape(character: str) -> str:
    return character if character.isalnum() else f"\\x{{{ord(character):X}}}"
