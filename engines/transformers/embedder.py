"""An embedding model in sentence-transformers' layout, run by transformers."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from transformers import AutoModel, AutoTokenizer

from tokendial.core.errors import ModelError
from tokendial.engines.embedder import Embedder, EmbedderInfo, Vectors, unit_length
from tokendial.engines.models.folder import read_card, read_json
from tokendial.engines.models.layout import CONFIG
from tokendial.engines.models.pooling import DENSE_WEIGHTS, read_pooling
from tokendial.engines.options import EngineOptions
from tokendial.engines.transformers.device import choose_devices, one_thread, use_threads
from tokendial.engines.transformers.loading import explained, read_weights

_ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "Sigmoid", "SiLU")


class HfEmbedder(Embedder):
    def __init__(self, source: str, folder: Path, options: EngineOptions) -> None:
        self._pooling = pooling = read_pooling(folder)
        self._device = choose_devices(options.model_copy(update={"gpus": 1}))[0]
        trust = {"trust_remote_code": source in options.trust_remote_code}
        dtype = torch.float32 if options.dtype == "auto" else getattr(torch, options.dtype)
        with explained(source), one_thread():
            self._tokenizer: Any = AutoTokenizer.from_pretrained(folder, **trust)
            model = read_weights(
                AutoModel, folder, source, ("pooler.", "decoder."), dtype=dtype, **trust
            )
            self._model = (model.encoder if model.config.is_encoder_decoder else model).to(
                self._device
            )
            self._head = torch.nn.Sequential(*map(_dense, pooling.dense)).to(self._device)
        self._thread = ThreadPoolExecutor(1, "tokendial-embed", use_threads, (options.threads,))
        [blank] = self.tokenize([""])
        closing = bool(blank) and blank[-1] in self._tokenizer.all_special_ids
        self._unpooled = len(blank) - closing if pooling.prompt and not pooling.pools_prompt else 0
        trained = min(self._tokenizer.model_max_length, read_card(folder).context or 2**24)
        self.info = EmbedderInfo(
            dimensions=self.embed(self.tokenize(["a"])).shape[1],
            context=options.context_for(pooling.context or trained),
            normalised=pooling.normalised,
            memory=sum(tensor.nbytes for tensor in self._model.parameters()),
        )

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        whole = [self._pooling.prompt + text for text in texts]
        whole = [text.lower() for text in whole] if self._pooling.lower_case else whole
        ids: list[list[int]] = self._tokenizer(whole, truncation=False, verbose=False)["input_ids"]
        return ids

    def embed(self, batch: Sequence[Sequence[int]]) -> Vectors:
        vectors = self._thread.submit(self._embed, batch).result()
        return unit_length(vectors) if self._pooling.normalised else vectors

    def close(self) -> None:
        self._thread.shutdown()

    @torch.inference_mode()
    def _embed(self, batch: Sequence[Sequence[int]]) -> Vectors:
        rows = [torch.tensor(ids, device=self._device) for ids in batch]
        pad = torch.nn.utils.rnn.pad_sequence
        states = self._model(
            input_ids=pad(rows, batch_first=True, padding_value=self._tokenizer.pad_token_id or 0),
            attention_mask=pad([torch.ones_like(row) for row in rows], batch_first=True),
        ).last_hidden_state.float()
        pooled = [
            torch.cat(
                [_pool(own[: len(ids)], mode, self._unpooled) for mode in self._pooling.modes]
            )
            for own, ids in zip(states, batch, strict=True)
        ]
        vectors: Vectors = self._head(torch.stack(pooled)).cpu().numpy()
        return vectors


def _pool(states: torch.Tensor, mode: str, first: int) -> torch.Tensor:
    """One text's states, from token `first` on, as one vector."""
    weights = torch.arange(1.0, len(states) + 1, device=states.device)[first:]
    states = states[first:]
    match mode:
        case "cls":
            return states[0]
        case "lasttoken":
            return states[-1]
        case "max":
            return states.amax(0)
        case "weightedmean":
            return weights @ states / weights.sum()
        case "mean_sqrt_len_tokens":
            return states.sum(0).div(len(states) ** 0.5)
    return states.mean(0)


def _dense(folder: Path) -> torch.nn.Module:
    config = read_json(folder / CONFIG)
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in _ACTIVATIONS or config.get("use_residual"):
        raise ModelError(f"This embedding model's layer {folder.name} cannot run here.")
    linear = torch.nn.Linear(
        config["in_features"], config["out_features"], config.get("bias", True)
    )
    weights = load_file(folder / DENSE_WEIGHTS)
    linear.load_state_dict({name.removeprefix("linear."): one for name, one in weights.items()})
    return torch.nn.Sequential(linear, getattr(torch.nn, activation)())
