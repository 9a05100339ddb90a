"""An embedding model in a GGUF file."""

from collections.abc import Sequence
from pathlib import Path

import llama_cpp
import numpy as np

from tokendial.core.errors import GenerationError, ModelError
from tokendial.engines import libllama
from tokendial.engines.embedder import (
    BATCH_TEXTS,
    BATCH_TOKENS,
    Embedder,
    EmbedderInfo,
    Vectors,
    unit_length,
)
from tokendial.engines.llamacpp.backend import context_params
from tokendial.engines.llamacpp.engine import placement_for
from tokendial.engines.llamacpp.model import GgufModel
from tokendial.engines.llamacpp.tokenizer import GgufTokenizer
from tokendial.engines.options import EngineOptions

_POOLED = (
    llama_cpp.LLAMA_POOLING_TYPE_MEAN,
    llama_cpp.LLAMA_POOLING_TYPE_CLS,
    llama_cpp.LLAMA_POOLING_TYPE_LAST,
)


class GgufEmbedder(Embedder):
    """A GGUF file does not say whether to normalise, so its vectors always are."""

    def __init__(self, source: str, path: Path, options: EngineOptions) -> None:
        self._model = model = GgufModel(path, **placement_for(options)[0])
        if model.number("pooling_type") not in _POOLED:
            raise ModelError(
                f"{source} declares no pooling, so it is not an embedding model. "
                "Name one such as sentence-transformers/all-MiniLM-L6-v2."
            )
        self._tokenizer = GgufTokenizer(model)
        context = options.context_for(model.number("context_length"))
        widest = max(context, BATCH_TOKENS)
        params = context_params(options, widest, BATCH_TEXTS, widest)
        params.embeddings = True
        if not (handle := llama_cpp.llama_init_from_model(model.handle, params)):
            raise ModelError(
                f"llama.cpp cannot run {source}: {libllama.complaint()}. Lower --context."
            )
        self._context = handle
        self._batch = llama_cpp.llama_batch_init(widest, 0, 1)
        self.info = EmbedderInfo(
            dimensions=llama_cpp.llama_model_n_embd_out(model.handle),
            context=context,
            normalised=True,
            memory=path.stat().st_size,
        )

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        before, after = self._tokenizer.frame()
        return [before + self._tokenizer.encode(text, controls=True) + after for text in texts]

    def embed(self, batch: Sequence[Sequence[int]]) -> Vectors:
        given = self._batch
        places = [
            (text, at, token) for text, ids in enumerate(batch) for at, token in enumerate(ids)
        ]
        for row, (text, position, token) in enumerate(places):
            given.token[row], given.pos[row], given.logits[row] = token, position, True
            given.n_seq_id[row], given.seq_id[row][0] = 1, text
        given.n_tokens = len(places)
        if cache := llama_cpp.llama_get_memory(self._context):
            llama_cpp.llama_memory_clear(cache, False)
        if status := llama_cpp.llama_decode(self._context, given):
            raise GenerationError(f"llama.cpp failed (status {status}): {libllama.complaint()}")
        rows = [
            llama_cpp.llama_get_embeddings_seq(self._context, text) for text in range(len(batch))
        ]
        return unit_length(
            np.array([row[: self.info.dimensions] for row in rows], dtype=np.float32)
        )

    def close(self) -> None:
        llama_cpp.llama_batch_free(self._batch)
        llama_cpp.llama_free(self._context)
        self._model.close()
