"""LoRA adapters as peft saves them, merged into their base one tensor at a time."""

import filecmp
import json
import math
import re
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tokendial.core.errors import ModelError
from tokendial.engines.models import layout
from tokendial.engines.models.disk import require_room
from tokendial.engines.models.folder import read_card, read_json
from tokendial.engines.models.hub.repository import MissingFiles, Repository, local_path
from tokendial.engines.models.weights import (
    Floats,
    Planned,
    Tensor,
    damaged,
    encode,
    read_header,
    read_tensors,
    write_tensors,
)
from tokendial.engines.progress import Progress, Report

CONFIG = "adapter_config.json"
WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
UNMERGEABLE = (
    *("alora_invocation_tokens", "arrow_config", "kasa_config", "layer_replication"),
    *("target_parameters", "trainable_token_indices", "use_bdlora", "use_qalora"),
)
"""peft's variants whose effect is not a low-rank change to one weight."""
USE_PEFT = "Merge it with peft's merge_and_unload, and use the result."
KEY = re.compile(
    r"(?:base_model\.model\.)?(?P<module>.+?)(?:\.base_layer)?"
    r"\.(?P<part>lora_\w+(?:\.bias)?|weight|bias)(?:\.weight)?"
)
HEAD = "lm_head.weight"
EMBEDDINGS = ("embed_tokens.weight", "wte.weight")


def is_adapter(names: Collection[str]) -> bool:
    """A merged model is often published with its adapter's files still beside it."""
    return CONFIG in names and not layout.matching(names, layout.WEIGHTS)


def pick_adapter(repository: Repository) -> Path:
    weights = layout.matching(repository.names, WEIGHTS)[:1]
    if not weights:
        raise MissingFiles(f"{repository.source} has no {WEIGHTS[0]}. Get the whole adapter again.")
    repository.fetch([CONFIG, *layout.matching(repository.names, layout.TEXT_FILES), *weights])
    return repository.folder


def read_base(adapter: Path) -> str:
    """The source of the model that the adapter was trained on."""
    config = read_json(adapter / CONFIG)
    if (kind := config.get("peft_type", "LORA")) != "LORA":
        raise ModelError(f"{adapter} is a {kind} adapter, not a LoRA. {USE_PEFT}")
    if variant := next((key for key in UNMERGEABLE if config.get(key)), None):
        raise ModelError(f"{adapter} uses {variant}, which a plain merge would lose. {USE_PEFT}")
    base = config.get("base_model_name_or_path")
    if not base or not isinstance(base, str):
        raise ModelError(f"{adapter / CONFIG} names no base. Set base_model_name_or_path in it.")
    beside = None if local_path(base) else local_path(str(adapter / base))
    return str(beside.resolve()) if beside else base


def merge_text(base: Path, adapter: Path, merged: Path) -> None:
    """The base's config, with the adapter's tokenizer and template wherever it has its own."""
    theirs, ours = ({path.name for path in folder.iterdir()} for folder in (base, adapter))
    # An unchanged tokenizer.model is no reason to lose the base's tokenizer.json.
    own_vocabulary = layout.matching(ours, (*layout.VOCABULARIES, "added_tokens.json"))
    unchanged = filecmp.cmpfiles(base, adapter, own_vocabulary, shallow=False)[0]
    if layout.matching(ours, layout.VOCABULARIES) and unchanged != own_vocabulary:
        theirs -= set(layout.matching(theirs, layout.TOKENIZER))
    # The adapter's code is left out: it would stand in for the base's.
    ours -= set(layout.matching(ours, (layout.CONFIG, *layout.CODE)))
    merged.mkdir()
    for folder, names in (base, theirs.difference(layout.TEMPLATES)), (adapter, ours):
        for name in layout.matching(names, layout.TEXT_FILES):
            shutil.copyfile(folder / name, merged / name)
    own = layout.matching(ours, ("tokenizer_config.json", *layout.TEMPLATES))
    template = (own and read_card(merged).chat_template) or read_card(base).chat_template
    if template:
        (merged / layout.TEMPLATES[0]).write_bytes(template.encode())


def merge(base: Path, adapter: Path, merged: Path, report: Report) -> None:
    """Write an ordinary model folder that computes what the base with the adapter does."""
    merge_text(base, adapter, merged)
    config = read_json(base / layout.CONFIG)
    settings = read_json(adapter / CONFIG)
    if config.get("quantization_config"):
        raise ModelError(
            f"The base of {adapter} is quantised. In its {CONFIG}, set base_model_name_or_path "
            "to the original model."
        )
    tensors = read_tensors(base)
    changes = _read_changes(adapter, merged.parent, tensors)
    embedding = next((name for name in tensors if name.endswith(EMBEDDINGS)), None)
    if embedding and {embedding, HEAD} & changes.keys():
        table = changes.get(embedding, _Change()).replacement or tensors[embedding]
        if HEAD not in tensors or config.get("tie_word_embeddings"):
            # peft changes each of the two alone, so they are no longer one matrix.
            tied = table.shape != tensors[embedding].shape or settings.get("ensure_weight_tying")
            tensors[HEAD] = table if tied else tensors[embedding]
            config["tie_word_embeddings"] = False
        config["vocab_size"] = table.shape[0]
    (merged / layout.CONFIG).write_text(json.dumps(config, indent=2), "utf-8")

    plan = {}
    for name, tensor in tensors.items():
        if change := changes.pop(name, None):
            shape = (change.replacement or tensor).shape
            size = tensor.size * math.prod(shape) // math.prod(tensor.shape)
            plan[name] = Planned(tensor.dtype, shape, size, partial(change.apply, tensor, settings))
        else:
            plan[name] = Planned.copy_of(tensor)
    if changes:
        raise _misfit(adapter, f"the base has no {next(iter(changes))}")
    require_room(merged, sum(entry.size for entry in plan.values()), "--data-dir")
    write_tensors(merged / "model.safetensors", plan, lambda f: report(Progress("Merging", f)))


@dataclass(slots=True)
class _Change:
    """What the adapter holds for one of the base's tensors."""

    module: str = ""
    """As peft names it."""
    replacement: Tensor | None = None
    parts: dict[str, Tensor] = field(default_factory=dict)

    def apply(self, original: Tensor, settings: Mapping[str, Any]) -> bytes:
        values = (self.replacement or original).floats()
        try:
            return encode(self._added_to(values, settings), original.dtype)
        except (ValueError, KeyError, TypeError, ArithmeticError, re.error):
            adapter = next(iter(self.parts.values())).path.parent
            raise _misfit(adapter, f"{self.module} has another shape or rank") from None

    def _added_to(self, values: Floats, settings: Mapping[str, Any]) -> Floats:
        if not self.parts:
            return values
        parts = {name.replace("embedding_", ""): part.floats() for name, part in self.parts.items()}
        rank = _setting(settings, "r", "rank_pattern", self.module)
        alpha = _setting(settings, "lora_alpha", "alpha_pattern", self.module)
        scale = alpha / (rank**0.5 if settings.get("use_rslora") else rank)
        if "lora_B.bias" in parts:
            return values + scale * parts["lora_B.bias"]
        # Embeddings and GPT-2's Conv1D layers are stored input first.
        conv = settings.get("fan_in_fan_out") and self.module != "lm_head"
        flipped = conv or "lora_embedding_A" in self.parts
        weight, delta = values.T if flipped else values, parts["lora_B"] @ parts["lora_A"]
        if delta.shape != weight.shape:
            raise ValueError("the shapes differ")
        weight += scale * delta
        if "lora_magnitude_vector" in parts:  # DoRA learns each row's length apart
            weight *= (parts["lora_magnitude_vector"] / np.linalg.norm(weight, axis=1))[:, None]
        return values


def _read_changes(adapter: Path, scratch: Path, base: Collection[str]) -> dict[str, _Change]:
    changes: dict[str, _Change] = {}
    for key, tensor in _read_weights(adapter, scratch).items():
        if not (match := KEY.fullmatch(key)):
            raise ModelError(f"{adapter} holds {key}, which is no part of a LoRA. {USE_PEFT}")
        module, part = match["module"], match["part"]
        name = f"{module}.{'bias' if part.endswith('bias') else 'weight'}"
        if name not in base and name.partition(".")[2] in base:
            name = name.partition(".")[2]  # GPT-2's files leave out "transformer."
        change = changes.setdefault(name, _Change(module))
        if part.startswith("lora_"):
            change.parts[part] = tensor
        else:
            change.replacement = tensor
    if not changes:
        raise ModelError(f"{adapter} holds no weights. Save the adapter again.")
    return changes


def _read_weights(adapter: Path, scratch: Path) -> dict[str, Tensor]:
    safe, pickled = (adapter / name for name in WEIGHTS)
    if safe.is_file():
        return read_header(safe)
    import torch
    from safetensors.torch import save_file

    try:
        saved = torch.load(pickled, map_location="cpu", weights_only=True)
        copies = {key: value.clone().contiguous() for key, value in saved.items()}
    except Exception:  # unpickling can raise anything
        raise damaged(pickled, "is not a PyTorch file of plain tensors") from None
    save_file(copies, scratch / WEIGHTS[0])
    return read_header(scratch / WEIGHTS[0])


def _setting(settings: Mapping[str, Any], key: str, exceptions: str, module: str) -> float:
    patterns = settings.get(exceptions) or {}
    matches = (patterns[p] for p in patterns if re.fullmatch(rf"(.*\.)?({p})", module))
    return float(next(matches, settings.get(key, 8)))


def _misfit(adapter: Path, fault: str) -> ModelError:
    return ModelError(
        f"The adapter {adapter} does not fit its base: {fault}. "
        f"Check base_model_name_or_path in its {CONFIG}."
    )
