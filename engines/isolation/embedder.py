"""The app's stand-in for an embedding model in another process."""

from collections.abc import Callable, Sequence

from tokendial.engines.embedder import Embedder, Vectors
from tokendial.engines.isolation.messages import Embed, OpenEmbedder, Tokenize
from tokendial.engines.isolation.model_process import ModelProcess
from tokendial.engines.progress import silent


class IsolatedEmbedder(Embedder):
    def __init__(self, model: OpenEmbedder, on_crash: Callable[[str], None]) -> None:
        self._process = ModelProcess(model, silent, on_crash)
        self.info = self._process.opened

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        ids: list[list[int]] = self._process.call(Tokenize(texts))
        return ids

    def embed(self, batch: Sequence[Sequence[int]]) -> Vectors:
        vectors: Vectors = self._process.call(Embed(batch))
        return vectors

    def close(self) -> None:
        self._process.close()
