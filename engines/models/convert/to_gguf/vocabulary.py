"""A `tokenizer.json`, restated as one of the tokenizers that llama.cpp has built in."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gguf import GGUFWriter, TokenType

from tokendial.engines.models.convert.to_gguf.support import Unconvertible
from tokendial.engines.models.folder import FolderTokenizer, read_json

Json = dict[str, Any]
BYTE = re.compile(r"<0x[0-9A-F]{2}>")
GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
DIGIT = r"\p{N}"
WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+"
REST = r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
TEKKEN = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{UPPER}*{LOWER}+|[^\r\n\p{{L}}\p{{N}}]?{UPPER}+{LOWER}*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
PRE_TOKENIZERS: dict[tuple[tuple[str, ...], bool], str] = {
    ((GPT2,), False): "gpt-2",
    ((DIGIT, GPT2), False): "smollm",
    ((f"{WORDS}|{DIGIT}|{REST}",), False): "qwen2",
    ((f"{WORDS}|{DIGIT}{{1,3}}|{REST}",), False): "dbrx",
    ((f"{WORDS}|{DIGIT}{{1,3}}|{REST}",), True): "llama-bpe",
    ((TEKKEN,), True): "tekken",
}
"""llama.cpp's name for each series of splits, and for whether a known word skips the merges."""


def describe_vocabulary(writer: GGUFWriter, folder: Path, size: int) -> None:
    """Write the tokenizer of a model that has `size` logits."""
    if not (folder / "tokenizer.json").is_file():
        raise Unconvertible("it has no tokenizer.json")
    spec = read_json(folder / "tokenizer.json")
    if spec["model"].get("type", "BPE") != "BPE":
        raise Unconvertible(f"its tokenizer is {spec['model']['type']}, not BPE")
    tokenizer = FolderTokenizer(folder)
    tokens, types = _tokens(spec, size, tokenizer.control_ids)
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    merges = [m.split(" ") if isinstance(m, str) else m for m in spec["model"]["merges"]]
    steps = [*_steps(spec.get("normalizer")), *_steps(spec.get("pre_tokenizer"))]
    if spec["model"].get("byte_fallback"):
        _describe_sentencepiece(writer, steps, tokens, merges)
        writer.add_add_space_prefix(tokenizer.adds_space)
    else:
        _describe_byte_level(writer, steps, merges, bool(spec["model"].get("ignore_merges")))
    if TokenType.UNKNOWN in types:
        writer.add_unk_token_id(types.index(TokenType.UNKNOWN))
    if tokenizer.bos is not None:
        writer.add_bos_token_id(tokenizer.bos)
    if tokenizer.eos is not None:
        writer.add_eos_token_id(tokenizer.eos)
    writer.add_add_bos_token(tokenizer.adds_bos)
    writer.add_add_eos_token(False)


def _tokens(spec: Json, size: int, controls: frozenset[int]) -> tuple[list[str], list[int]]:
    model = spec["model"]
    has_bytes = model.get("byte_fallback")
    known = {
        index: (token, TokenType.BYTE if has_bytes and BYTE.fullmatch(token) else TokenType.NORMAL)
        for token, index in model["vocab"].items()
    }
    for added in spec.get("added_tokens") or ():
        known[added["id"]] = added["content"], TokenType.USER_DEFINED
    for index in controls & known.keys():
        token = known[index][0]
        unknown = has_bytes and token == model.get("unk_token")
        known[index] = token, TokenType.UNKNOWN if unknown else TokenType.CONTROL
    rows = [known.get(index, (f"[PAD{index}]", TokenType.UNUSED)) for index in range(size)]
    return [token for token, _ in rows], [int(kind) for _, kind in rows]


def _describe_sentencepiece(
    writer: GGUFWriter, steps: list[Json], tokens: list[str], merges: list[list[str]]
) -> None:
    for step in steps:
        marks_spaces = "▁" in (step.get("prepend"), step.get("content"), step.get("replacement"))
        if not marks_spaces:
            raise _unknown_step(step)
        if step.get("prepend_scheme") == "first":
            # llama.cpp would also put a space after every control token.
            writer.add_bool("tokendial.space_prefix_once", True)
    # llama.cpp joins the pair with the best score first, as BPE does the earliest merge.
    ranks = {"".join(pair): rank for rank, pair in reversed(list(enumerate(merges)))}
    writer.add_tokenizer_model("llama")
    writer.add_token_scores([-float(ranks.get(token, len(merges))) for token in tokens])


def _describe_byte_level(
    writer: GGUFWriter, steps: list[Json], merges: list[list[str]], whole_words: bool
) -> None:
    splits = []
    for step in steps:
        match step:
            case {"type": "NFC"}:
                writer.add_bool("tokenizer.ggml.normalizer.nfc", True)
            case {"type": "Digits", "individual_digits": True}:
                splits.append(DIGIT)
            case {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}:
                splits.append(pattern)
            case {"type": "ByteLevel", "add_prefix_space": False}:
                splits += [GPT2] if step.get("use_regex", True) else []
            case _:
                raise _unknown_step(step)
    name = PRE_TOKENIZERS.get((tuple(splits), whole_words))
    if name is None:
        raise Unconvertible("its tokenizer splits text by a rule that the converter does not know")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(name)
    writer.add_token_merges([" ".join(pair) for pair in merges])


def _steps(stage: Json | None) -> Iterator[Json]:
    if stage and stage["type"] == "Sequence":
        for step in stage.get("normalizers") or stage.get("pretokenizers") or ():
            yield from _steps(step)
    elif stage:
        yield stage


def _unknown_step(step: Json) -> Unconvertible:
    return Unconvertible(f"its tokenizer has a {step['type']} step that llama.cpp's lacks")
