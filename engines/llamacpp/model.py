"""A GGUF file, loaded."""

import ctypes
import os
import weakref
from pathlib import Path
from typing import Any

import llama_cpp

from tokendial.core.dials import Sampling
from tokendial.core.errors import InvalidRequest, ModelError
from tokendial.core.model_card import ModelCard
from tokendial.core.tools.arguments import parse_arguments
from tokendial.engines import libllama

_RECOMMENDED = {
    "temp": "temperature",
    "top_k": "top_k",
    "top_p": "top_p",
    "min_p": "min_p",
    "xtc_probability": "xtc_probability",
    "xtc_threshold": "xtc_threshold",
    "penalty_repeat": "repetition_penalty",
    "penalty_last_n": "repeat_last_n",
    "mirostat": "mirostat",
    "mirostat_tau": "mirostat_tau",
    "mirostat_eta": "mirostat_eta",
}


class GgufModel:
    """Owns a `llama_model`, and frees it on `close` or when nothing refers to it."""

    def __init__(self, path: Path, **params: Any) -> None:
        """`params` are fields of `llama_model_params`."""
        libllama.start()
        settings = llama_cpp.llama_model_default_params()
        settings.use_extra_bufts = not libllama.has_amx_kernels()
        for name, value in params.items():
            setattr(settings, name, value)
        handle = llama_cpp.llama_model_load_from_file(os.fsencode(path), settings)
        if not handle:
            raise ModelError(
                f"llama.cpp cannot load {path.name}: {libllama.complaint()}. "
                "If the file is damaged, delete it and fetch it again."
            )
        self.handle = handle
        self.close = weakref.finalize(self, llama_cpp.llama_model_free, handle)
        self.close.atexit = False  # an engine's thread may still be using it

    def text(self, key: str) -> str | None:
        """A value from the file's header, as llama.cpp prints it."""
        size = llama_cpp.llama_model_meta_val_str(self.handle, key.encode(), b"", 0)
        if size < 0:
            return None
        buffer = ctypes.create_string_buffer(size + 1)
        llama_cpp.llama_model_meta_val_str(self.handle, key.encode(), buffer, size + 1)
        return buffer.value.decode(errors="replace")

    def number(self, key: str) -> int | None:
        """A hyperparameter of the file's architecture, such as `context_length`."""
        value = self.text(f"{self.text('general.architecture')}.{key}")
        return int(value) if value and value.isdecimal() else None

    def card(self, name: str, end_ids: frozenset[int]) -> ModelCard:
        return ModelCard(
            name=name,
            architecture=self.text("general.architecture") or "",
            context=self.number("context_length"),
            chat_template=self.text("tokenizer.chat_template"),
            tool_template=self.text("tokenizer.chat_template.tool_use"),
            response_template=self._response_template(),
            end_ids=end_ids | set(map(int, (self.text("tokendial.end_token_ids") or "").split())),
            recommended=self._recommended(),
        )

    def _response_template(self) -> dict[str, Any] | None:
        template = parse_arguments(self.text("tokendial.response_template") or "null")
        return template if isinstance(template, dict) else None

    def _recommended(self) -> Sampling:
        values = {dial: self.text(f"general.sampling.{key}") for key, dial in _RECOMMENDED.items()}
        try:
            return Sampling.parse({dial: float(value) for dial, value in values.items() if value})
        except (InvalidRequest, ValueError):
            return Sampling()  # bad advice is no reason to refuse the model
