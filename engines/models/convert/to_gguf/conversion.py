"""From a model folder to a GGUF file: by our converter if it can, and otherwise by llama.cpp's."""

import importlib.util
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokendial.core.errors import ModelError
from tokendial.engines.models.convert.to_gguf import upstream
from tokendial.engines.models.convert.to_gguf.support import Unconvertible, is_ours, notes_of
from tokendial.engines.models.disk import require_room
from tokendial.engines.models.folder import read_card, read_json
from tokendial.engines.models.layout import CONFIG, PROCESSOR, WEIGHTS, matching
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import Progress, Report

WRITTEN_DIRECTLY = ("f32", "f16", "bf16", "q8_0")
"""The other types mix precisions by llama.cpp's own rules, so llama.cpp makes them from f16."""
CONVERSIONS = (
    *WRITTEN_DIRECTLY,
    *("q6_k", "q5_k_m", "q5_k_s", "q5_1", "q5_0", "q4_k_m", "q4_k_s", "q4_1", "q4_0"),
)
DEFAULT_CONVERSION = "q8_0"


def require_kind(kind: str) -> None:
    if kind not in CONVERSIONS:
        raise ModelError(f"Cannot convert to #{kind}. Choose from #{', #'.join(CONVERSIONS)}.")


def require_convertible(config: Mapping[str, Any], report: Report) -> None:
    """As far as the config tells. It is asked before the weights are downloaded."""
    if not is_ours(config):
        upstream.require_known(config, report)


def convert(
    source: str, folder: Path, path: Path, kind: str, options: EngineOptions, report: Report
) -> None:
    """Write the model in `folder` to `path`. Other files may be left beside it."""
    if kind in WRITTEN_DIRECTLY:
        _write(source, folder, path, kind, options, report)
    elif not importlib.util.find_spec("llama_cpp"):
        raise ModelError(f"#{kind} is made by llama.cpp. Run `tokendial build`, or use #q8_0.")
    else:
        unquantised = path.with_name("f16.gguf")
        _write(source, folder, unquantised, "f16", options, report)
        report(Progress("Quantising"))
        _quantise(unquantised, path, kind, options.threads)


def has_projector(folder: Path) -> bool:
    names = [file.name for file in folder.iterdir()]
    return bool(read_json(folder / CONFIG).get("vision_config") and matching(names, PROCESSOR))


def projector_kind(kind: str) -> str:
    """For a model of this kind. An image encoder is small, and loses much by quantising."""
    return "f32" if kind == "f32" else "f16"


def convert_projector(
    source: str, folder: Path, path: Path, kind: str, options: EngineOptions, report: Report
) -> None:
    trusted = source in options.trust_remote_code
    upstream.convert(folder, path, projector_kind(kind), {}, trusted, report, "--mmproj")


def _write(
    source: str, folder: Path, path: Path, kind: str, options: EngineOptions, report: Report
) -> None:
    from tokendial.engines.models.convert.to_gguf.writer import write  # slow to import

    def by_llama_cpp() -> None:
        trusted = source in options.trust_remote_code
        upstream.convert(folder, path, kind, notes_of(read_card(folder)), trusted, report)

    names = (file.name for file in folder.iterdir())
    if not (is_ours(read_json(folder / CONFIG)) and matching(names, WEIGHTS[:2])):
        return by_llama_cpp()
    try:
        return write(source, folder, path, kind, report)
    except Unconvertible as ours:
        try:
            return by_llama_cpp()
        except Unconvertible as theirs:
            raise type(theirs)(str(ours)) from None  # our reason is the plainer one


def _quantise(unquantised: Path, path: Path, kind: str, threads: int) -> None:
    import llama_cpp

    from tokendial.engines import libllama
    from tokendial.engines.models.convert.to_gguf.writer import file_type

    libllama.start()
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype, settings.nthread = file_type(kind), threads
    require_room(path, unquantised.stat().st_size // 2, "--data-dir")
    if llama_cpp.llama_model_quantize(os.fsencode(unquantised), os.fsencode(path), settings):
        raise ModelError(f"llama.cpp could not make {kind}: {libllama.complaint()}. Use #q8_0.")
