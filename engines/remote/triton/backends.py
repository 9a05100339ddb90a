"""The inputs and outputs of Triton's two language-model backends.

Triton takes a field that is none of the model's inputs for a parameter, which the model may
never read. So only the inputs that the model's metadata lists are sent or declared.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

from tokendial.core.errors import ModelError
from tokendial.core.request import Request
from tokendial.engines.remote.client import Json
from tokendial.engines.remote.dials import Names, same, translate

_SHARED = ("temperature", "top_k", "top_p", "min_p", "seed")
_PENALTIES = ("repetition_penalty", "presence_penalty", "frequency_penalty")


class Ending(NamedTuple):
    """All that may end a reply."""

    limit: int
    stops: tuple[str, ...]
    end_tokens: Mapping[int, str]

    def without_end_token(self, text: str) -> str:
        """A backend that shows special tokens shows the last one too."""
        for name in self.end_tokens.values():
            text = text.removesuffix(name)
        return text


class Step(NamedTuple):
    text: str
    tokens: int
    prompt_tokens: int = 0
    finish_reason: str | None = None


class Backend(ABC):
    dials: Names

    def __init__(self, inputs: frozenset[str]) -> None:
        self._inputs = inputs

    def body(self, request: Request, text: str, ending: Ending) -> Json:
        fields = {"text_input": text, "stream": True, "exclude_input_in_output": True}
        fields |= self._fields(request, ending)
        return {name: value for name, value in fields.items() if name in self._inputs}

    @abstractmethod
    def _fields(self, request: Request, ending: Ending) -> Json: ...

    def read(self, event: Json) -> Step | None:
        """`None` if it is no language model's output. An event is one token unless it says."""
        text = _scalar(event.get("text_output", ""))
        tokens = _scalar(event.get("num_output_tokens", int("text_output" in event)))
        prompt_tokens = _scalar(event.get("num_input_tokens", 0))
        reason = _scalar(event.get("finish_reason", "None"))  # vLLM's is `str(None)` until the end
        if not (
            isinstance(text, str) and isinstance(tokens, int) and isinstance(prompt_tokens, int)
        ):
            return None
        return Step(text, tokens, prompt_tokens, None if reason == "None" else str(reason))


class Vllm(Backend):
    dials = same(*_SHARED, *_PENALTIES, "ignore_eos")

    def _fields(self, request: Request, ending: Ending) -> Json:
        sampling = translate(request, self.dials, top_k=-1) | {
            "max_tokens": ending.limit,
            "stop": ending.stops,
            "include_stop_str_in_output": True,  # so that we learn which one it was
            "stop_token_ids": list(ending.end_tokens),
            "skip_special_tokens": request.skip_special_tokens and not request.tools,
        }
        return {
            "sampling_parameters": json.dumps(sampling),
            "return_finish_reason": True,
            "return_num_input_tokens": True,
            "return_num_output_tokens": True,
        }


class TensorRtLlm(Backend):
    """Its `ensemble` and `tensorrt_llm_bls` models."""

    def __init__(self, inputs: frozenset[str]) -> None:
        super().__init__(inputs)
        names = same(*_SHARED, *_PENALTIES)
        if "random_seed" in inputs:  # its name in older releases
            names["seed"] = "random_seed"
        self.dials = {dial: name for dial, name in names.items() if name in inputs}

    def _fields(self, request: Request, ending: Ending) -> Json:
        fields = translate(request, self.dials, min_p=None) | {"max_tokens": ending.limit}
        if request.sampling.temperature == 0:
            fields |= {"temperature": 1.0, "top_k": 1}
        ends = list(ending.end_tokens.items())
        if ends:  # it takes one end token; the others must be stop words
            fields["end_id"] = ends[0][0]
        if stops := [*ending.stops, *(name for _, name in ends[1:])]:
            fields["stop_words"] = stops
        return fields


def backend_for(metadata: Json) -> Backend:
    listed = metadata.get("inputs")
    tensors = listed if isinstance(listed, list) else []
    inputs = frozenset(str(tensor.get("name")) for tensor in tensors if isinstance(tensor, dict))
    if {"text_input", "sampling_parameters"} <= inputs:
        return Vllm(inputs)
    if {"text_input", "max_tokens"} <= inputs:
        return TensorRtLlm(inputs)
    raise ModelError(
        f"Triton's model {metadata.get('name')!r} does not take the inputs of the vLLM or "
        "TensorRT-LLM backend. With TensorRT-LLM, name its ensemble or tensorrt_llm_bls model."
    )


def _scalar(value: Any) -> Any:
    """A tensor of one element comes as that element, or as a list of it."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value
