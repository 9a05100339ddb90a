"""From a folder to weights on a device, and from those to a backend."""

import contextlib
import copy
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

from tokendial.core.errors import ModelError, NotEnoughMemory, TokendialError
from tokendial.engines.local.backend import Backend
from tokendial.engines.local.cache_plan import CacheCost, CachePlan
from tokendial.engines.models.folder import read_card, read_config
from tokendial.engines.options import EngineOptions
from tokendial.engines.transformers.device import (
    choose_devices,
    choose_dtype,
    free_bytes,
    one_thread,
)
from tokendial.engines.transformers.fallback import FallbackBackend
from tokendial.engines.transformers.fused_llama import FusedLlama, can_fuse
from tokendial.engines.transformers.hf_model import HfModel, Unpackable
from tokendial.engines.transformers.layout import Layout
from tokendial.engines.transformers.model_cache import measured_cost
from tokendial.engines.transformers.onednn import prepacks
from tokendial.engines.transformers.packed import PackedBackend
from tokendial.engines.transformers.vision import (
    HfVision,
    attends_within_images,
    has_vision,
    load_processor,
)

log = logging.getLogger(__name__)
CPU_BATCH, GPU_BATCH = 256, 512
NOT_GENERATIVE = re.compile(r"(MaskedLM|Classification|QuestionAnswering|RewardModel)$")
BUILT_IN_KERNELS = {"attn_implementation": None, "experts_implementation": None}
"""A configuration can name a kernel on the hub for these, which is code that nobody vouched for."""


@dataclass(frozen=True, slots=True, kw_only=True)
class LoadedModel:
    """Weights with no cache. The process may fork, and make a backend in each child."""

    network: Any
    """A `Network` if sequences can be packed, otherwise transformers' own model."""
    layout: Layout
    plan: CachePlan
    device: torch.device
    memory: int
    threads: int
    vision: HfVision | None = None
    why_blind: str = ""

    def backend(self) -> Backend:
        """A new, empty cache over these weights."""
        batch = CPU_BATCH if self.device.type == "cpu" else GPU_BATCH
        sizes = {"batch": batch, "memory": self.memory, "threads": self.threads}
        backend: Backend
        if isinstance(self.network, FusedLlama | HfModel):
            backend = PackedBackend(self.network, self.plan, **sizes)
        else:  # even plain attention then goes back only by checkpoints, which hold nothing
            plan = replace(self.plan, checkpoints=self.plan.checkpoints or self.plan.slots)
            backend = FallbackBackend(self.network, plan, recurrent=self.layout.recurrent, **sizes)
        backend.vision, backend.why_blind = self.vision, self.why_blind
        return backend


def load_model(folder: Path, source: str, options: EngineOptions) -> LoadedModel:
    """Check that the model fits, then load it. `source` is the name by which the user knows it."""
    devices = choose_devices(options)
    card = read_card(folder)
    device, dtype = devices[0], choose_dtype(options, devices[0], card.architecture)
    context = options.context_for(card.context)
    trusted = source in options.trust_remote_code
    with explained(source), one_thread():
        loader = _choose_loader(folder, source, trusted)
        config = _read_config(folder, source, trusted)
        processor, vision, why_blind = None, None, ""
        if options.vision and has_vision(config):
            try:
                processor, loader = load_processor(folder, config), AutoModelForImageTextToText
            except ModelError as error:
                log.warning("%s cannot see pictures. %s", source, why_blind := str(error))
        with torch.device("meta"):
            outline = loader.from_config(
                copy.deepcopy(config), trust_remote_code=trusted, **BUILT_IN_KERNELS
            )
        layout = Layout.of(outline, context)
        if processor and attends_within_images(outline):
            layout = replace(layout, packable=False)
        quantised = getattr(config, "quantization_config", None) is not None
        placed = quantised or len(devices) > 1  # by transformers, while it loads
        fused = layout.packable and can_fuse(outline) and not placed

        # An output matrix that is laid out afresh is no longer tied to the embeddings.
        untied = fused or (layout.packable and prepacks(dtype, device))
        parameters = outline.named_parameters(remove_duplicate=not untied)
        weights = sum(tensor.numel() for _, tensor in parameters) * dtype.itemsize
        if quantised and device.type != "cpu":  # on a CPU most formats are expanded
            weights = sum(path.stat().st_size for path in folder.glob("*.safetensors"))
        cost = CacheCost(token=2 * layout.layers * layout.width * dtype.itemsize)
        if not layout.packable:
            cost = measured_cost(outline.to(dtype)) or cost
        free = [free_bytes(each) for each in devices]
        plan = CachePlan.fit(options, context=context, weights=weights, cost=cost, free=sum(free))
        cache = cost.of(plan.capacity, plan.slots)

        network = read_weights(
            loader,
            folder,
            source,
            config=config,
            dtype=dtype,
            trust_remote_code=trusted,
            **(_placement(devices, free, cache) if placed else {}),
        )
        if processor:
            side = options.image_size_for(gpu=device.type != "cpu")
            vision = HfVision(network, processor, side, options.threads)
        if fused:
            network = FusedLlama(network, context, dtype, device)
        elif layout.packable:
            with contextlib.suppress(Unpackable):
                network = HfModel(network, layout)
        if not fused and not placed:
            network.to(device)
    return LoadedModel(
        network=network,
        layout=layout,
        plan=plan,
        device=device,
        memory=weights + cache,
        threads=options.threads,
        vision=vision,
        why_blind=why_blind,
    )


def _choose_loader(folder: Path, source: str, trusted: bool) -> Any:
    """The `Auto` class that can load this folder as a model that writes text."""
    written = read_config(folder)
    kind = str(written.get("model_type", ""))
    has_code = "AutoModelForCausalLM" in (written.get("auto_map") or ())
    if has_code and trusted:
        return AutoModelForCausalLM
    if kind not in transformers.CONFIG_MAPPING:
        raise ModelError(
            f"{source} needs its own Python code to run. If you trust its authors, start with "
            f"--trust-remote-code {source}"
            if has_code
            else f"transformers {transformers.__version__} does not know the model type {kind!r} "
            f"of {source}. Upgrade transformers, or choose another model."
        )
    if not any(NOT_GENERATIVE.search(str(name)) for name in written.get("architectures") or ()):
        if transformers.CONFIG_MAPPING[kind] in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
            return AutoModelForCausalLM
        if transformers.CONFIG_MAPPING[kind] in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            return AutoModelForImageTextToText
    raise _not_causal(source, kind)


def _read_config(folder: Path, source: str, trusted: bool) -> Any:
    config = AutoConfig.from_pretrained(folder, trust_remote_code=trusted)
    if getattr(config, "is_encoder_decoder", False):
        raise _not_causal(source, config.model_type)
    return config


def read_weights(
    loader: Any, folder: Path, source: str, unused: tuple[str, ...] = (), **arguments: Any
) -> Any:
    """Weights whose names begin with one of `unused` may be missing."""
    model, found = loader.from_pretrained(
        folder,
        output_loading_info=True,
        ignore_mismatched_sizes=True,
        **BUILT_IN_KERNELS,
        **arguments,
    )
    # transformers fills these with random numbers, and the model would talk nonsense.
    missing = (name for name in found["missing_keys"] if not name.startswith(unused))
    if wrong := sorted([*missing, *(name for name, *_ in found["mismatched_keys"])]):
        raise ModelError(
            f"The weights of {source} do not match its config.json: {len(wrong)} are missing or "
            f"of another size, such as {wrong[0]}. Download or copy the model again."
        )
    return model


def _placement(devices: list[torch.device], free: list[int], cache: int) -> dict[str, Any]:
    if len(devices) == 1:
        return {"device_map": devices[0]}
    left = 1 - cache / sum(free)
    room = {device.index: int(size * left) for device, size in zip(devices, free, strict=True)}
    return {"device_map": "balanced", "max_memory": room}


def _not_causal(source: str, kind: str) -> ModelError:
    return ModelError(
        f"{source} ({kind}) is not a causal language model, so it cannot continue a text. "
        "Choose a chat or text-generation model."
    )


@contextlib.contextmanager
def explained(source: str) -> Iterator[None]:
    """One message for whatever goes wrong, in place of transformers' tables and progress bars."""
    theirs = transformers.utils.logging
    verbosity = theirs.get_verbosity()
    theirs.set_verbosity(theirs.log_levels["error"])
    hook = theirs.set_tqdm_hook(lambda bar, given, named: bar(*given, **named | {"disable": True}))
    try:
        yield
    except TokendialError:
        raise
    except torch.OutOfMemoryError as error:
        raise NotEnoughMemory(
            f"The device ran out of memory while loading {source}. Use a smaller model."
        ) from error
    except SafetensorError as error:
        raise ModelError(
            f"The weights of {source} are damaged ({error}). Download or copy the model again."
        ) from error
    except Exception as error:
        reason = " ".join(str(error).split())[:300] or type(error).__name__
        raise ModelError(f"transformers could not load {source}: {reason}") from error
    finally:
        theirs.set_tqdm_hook(hook)
        theirs.set_verbosity(verbosity)
