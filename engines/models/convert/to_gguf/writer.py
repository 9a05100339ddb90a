"""Writes a GGUF file from a model folder, with one tensor in memory at a time."""

import contextlib
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gguf import (
    GGML_QUANT_SIZES,
    GGML_QUANT_VERSION,
    GGMLQuantizationType,
    GGUFWriter,
    LlamaFileType,
    quantize,
)

from tokendial.core.errors import ModelError
from tokendial.core.model_card import ModelCard
from tokendial.engines.models.convert.to_gguf.architecture import Architecture, Slot
from tokendial.engines.models.convert.to_gguf.support import Unconvertible, notes_of
from tokendial.engines.models.convert.to_gguf.vocabulary import describe_vocabulary
from tokendial.engines.models.disk import require_room
from tokendial.engines.models.folder import read_card, read_json
from tokendial.engines.models.weights import Tensor, read_tensors
from tokendial.engines.progress import Progress, Report


def write(source: str, folder: Path, path: Path, kind: str, report: Report) -> None:
    with contextlib.ExitStack() as cleanup:
        try:
            architecture = Architecture(read_json(folder / "config.json"))
            writer = GGUFWriter(path, architecture.name)
            cleanup.callback(writer.close)
            plan = _plan(source, architecture, read_tensors(folder))
            architecture.describe(writer)
            divisors = architecture.rope_divisors()
            describe_vocabulary(writer, folder, architecture.vocabulary)
        except (KeyError, TypeError, ValueError, ArithmeticError) as error:
            fault = f"lacks {error}" if isinstance(error, KeyError) else f"is malformed ({error})"
            raise ModelError(
                f"The config or tokenizer of {source} {fault}. Get the model again."
            ) from error
        writer.add_name(Path(source).absolute().name)
        writer.add_file_type(file_type(kind))
        writer.add_quantization_version(GGML_QUANT_VERSION)
        _describe_card(writer, read_card(folder), architecture.vocabulary)

        if divisors is not None:
            writer.add_tensor_info(
                "rope_freqs.weight", divisors.shape, divisors.dtype, divisors.nbytes
            )
        types = [_type_of(slot, kind) for slot, _ in plan]
        sizes = [_size_of(slot, type_) for (slot, _), type_ in zip(plan, types, strict=True)]
        for (slot, _), type_, size in zip(plan, types, sizes, strict=True):
            writer.add_tensor_info(slot.gguf_name, slot.shape, np.dtype("f4"), size, type_)
        require_room(path, sum(sizes), "--data-dir")

        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        if divisors is not None:
            writer.write_tensor_data(divisors)
        for index, (slot, tensor) in enumerate(plan):
            writer.write_tensor_data(quantize(slot.arrange(tensor.floats()), types[index]))
            report(Progress("Converting", sum(sizes[: index + 1]) / sum(sizes)))


def _plan(
    source: str, architecture: Architecture, tensors: Mapping[str, Tensor]
) -> list[tuple[Slot, Tensor]]:
    """Pair each slot with its tensor. A tensor left over would silently change the model."""
    plan = []
    for slot in architecture.slots():
        tensor = tensors.get(slot.name)
        if tensor and tensor.shape == slot.shape:
            plan.append((slot, tensor))
        elif tensor or slot.required:
            found = f"is {list(tensor.shape)}, not {list(slot.shape)}" if tensor else "is missing"
            raise ModelError(
                f"The weights of {source} do not match its config.json: {slot.name} {found}. "
                "Get both from the same model."
            )
    for name in sorted(tensors.keys() - {slot.name for slot, _ in plan}):
        if not name.endswith(("rotary_emb.inv_freq", "lm_head.weight")):  # derived, or tied
            raise Unconvertible(f"llama.cpp has no place for its tensor {name}")
    return plan


def _describe_card(writer: GGUFWriter, card: ModelCard, vocabulary: int) -> None:
    if card.chat_template:
        writer.add_chat_template(card.chat_template)
    if card.tool_template:
        writer.add_string("tokenizer.chat_template.tool_use", card.tool_template)
    for key, value in notes_of(card).items():
        writer.add_string(key, value)
    end_ids = sorted(token for token in card.end_ids if 0 <= token < vocabulary)
    # llama.cpp itself knows two more end tokens besides EOS.
    eos = writer.kv_data[0].get("tokenizer.ggml.eos_token_id")
    others = [token for token in end_ids if not eos or token != eos.value]
    for add, token in zip((writer.add_eot_token_id, writer.add_eom_token_id), others, strict=False):
        add(token)
    keys: dict[str, Any] = {
        "temperature": writer.add_sampling_temp,
        "top_k": writer.add_sampling_top_k,
        "top_p": writer.add_sampling_top_p,
        "min_p": writer.add_sampling_min_p,
        "repetition_penalty": writer.add_sampling_penalty_repeat,
    }
    for dial, value in card.recommended.given().items():
        if dial in keys:
            keys[dial](value)


def _type_of(slot: Slot, kind: str) -> GGMLQuantizationType:
    if len(slot.shape) == 1:
        return GGMLQuantizationType.F32
    wanted = GGMLQuantizationType[kind.upper()]
    block, _ = GGML_QUANT_SIZES[wanted]
    return GGMLQuantizationType.F16 if slot.shape[-1] % block else wanted


def _size_of(slot: Slot, type_: GGMLQuantizationType) -> int:
    block, block_bytes = GGML_QUANT_SIZES[type_]
    return math.prod(slot.shape) // block * block_bytes


def file_type(kind: str) -> LlamaFileType:
    return LlamaFileType["ALL_F32" if kind == "f32" else f"MOSTLY_{kind.upper()}"]
