"""A model's multimodal projector, run by llama.cpp's library for that, mtmd."""

import ctypes
import itertools
import os
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
import PIL.Image
import regex
from llama_cpp import mtmd_cpp as mtmd
from numpy.typing import NDArray

from tokendial.core.errors import GenerationError, InvalidRequest, ModelError
from tokendial.core.images import Image
from tokendial.core.tokenizer import Tokenizer
from tokendial.engines import libllama
from tokendial.engines.llamacpp.model import GgufModel
from tokendial.engines.local.vision import EncodedImage, Vision
from tokendial.engines.options import EngineOptions

NODES_A_CHECK = 8
"""Operations of the encoder between two chances to pause it."""
_PLACEHOLDERS = (r"<\|?(?:image|IMG_CONTEXT)(?:_pad|_soft_token)?\|?>|\[IMG\]", "pad|unused|reserv")


@dataclass(frozen=True, slots=True)
class Tile:
    """A part of a picture that is encoded by itself."""

    owner: "_Chunks"
    chunk: Any
    embeddings: NDArray[np.float32]

    def read(self, context: Any, sequence: int, position: int, batch: int) -> int:
        """Add it to a sequence, and return the next position."""
        after = llama_cpp.llama_pos()
        status = mtmd.mtmd_helper_decode_image_chunk(
            *(self.owner.context, context, self.chunk),
            self.embeddings.ctypes.data_as(ctypes.POINTER(ctypes.c_float)),
            *(position, sequence, batch, ctypes.byref(after)),
            *(mtmd.mtmd_helper_post_decode_callback(), None),
        )
        if status:
            raise GenerationError(f"llama.cpp could not read a picture: {libllama.complaint()}")
        return after.value


class Projector(Vision):
    def __init__(
        self, path: Path, model: GgufModel, tokenizer: Tokenizer, options: EngineOptions
    ) -> None:
        """Raises `ModelError`."""
        gpu = libllama.uses_gpu(options)
        self._tokenizer, self._side = tokenizer, options.image_size_for(gpu=gpu)
        self._width = llama_cpp.llama_model_n_embd_inp(model.handle)
        self._carry_on: Callable[[], bool] = lambda: True
        self._nodes = itertools.count(1)
        self._on_node = llama_cpp.ggml_backend_sched_eval_callback(self._node)
        self._spelt = lru_cache(maxsize=256)(self._spell)
        self.placeholder = _placeholder(tokenizer, model.text("tokenizer.chat_template") or "")

        params = mtmd.mtmd_context_params_default()
        params.use_gpu, params.n_threads = gpu, options.threads
        params.print_timings = params.warmup = False
        if not gpu:
            params.cb_eval = self._on_node
        if options.dtype == "float32":
            params.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
        self._tiling = _Tiling.of(path)
        if self._tiling:
            params.image_max_tokens = self._tiling.tokens_within(self._side)
        libllama.start_mtmd()
        self._context = mtmd.mtmd_init_from_file(os.fsencode(path), model.handle, params)
        if not self._context:
            raise ModelError(f"llama.cpp cannot load {path.name}: {libllama.complaint()}.")
        self.close = weakref.finalize(self, mtmd.mtmd_free, self._context)
        self.close.atexit = False
        if not mtmd.mtmd_support_vision(self._context):
            raise ModelError(f"{path.name} is not a projector for pictures.")
        self.widest_pass = 0
        """Tokens that must be read in one pass, where a picture's tokens all see each other."""
        if mtmd.mtmd_decode_use_non_causal(self._context, None):
            shapes = [(self._side, self._side // ratio) for ratio in (1, 2, 4)]
            sizes = (mtmd.mtmd_input_chunk_get_n_tokens(c) for s in shapes for c in self._blank(s))
            self.widest_pass = 2 * max(sizes)

    def spell(self, image: Image) -> str:
        return self._spelt(image.size_within(self._side))

    def encode(self, image: Image, carry_on: Callable[[], bool]) -> EncodedImage:
        chunks, tiles, overlap = self._cut(image.pixels(self._side)), [], 0
        self._carry_on = carry_on
        for chunk in filter(_is_image, chunks):
            if not carry_on() or mtmd.mtmd_encode_chunk(self._context, chunk):
                raise GenerationError(
                    f"llama.cpp could not encode a picture: {libllama.complaint()}"
                )
            shape = mtmd.mtmd_input_chunk_get_n_tokens(chunk), self._width
            rows = np.ctypeslib.as_array(mtmd.mtmd_get_output_embd(self._context), shape)
            tiles.append(Tile(chunks, chunk, rows.copy()))
            overlap += len(rows) - mtmd.mtmd_input_chunk_get_n_pos(chunk)
        pixels = 2 * 12 * max(self._side, 1024) ** 2  # about what the chunks hold
        return EncodedImage(tiles, pixels + sum(t.embeddings.nbytes for t in tiles), overlap)

    def _spell(self, size: tuple[int, int]) -> str:
        ids: list[int] = []
        for chunk in self._blank(size):
            if _is_image(chunk):
                ids += [self.placeholder] * mtmd.mtmd_input_chunk_get_n_tokens(chunk)
            else:
                tokens = mtmd.mtmd_input_chunk_get_tokens_text(chunk, count := ctypes.c_size_t())
                ids += tokens[: count.value]
        text = self._tokenizer.decode(ids)
        return _Tiling.OVERVIEW + text.partition(_Tiling.OVERVIEW)[2] if self._one_tile else text

    @property
    def _one_tile(self) -> bool:
        return bool(self._tiling and self._side <= self._tiling.side)

    def _blank(self, size: tuple[int, int]) -> "_Chunks":
        return self._cut(PIL.Image.new("RGB", size))

    def _cut(self, picture: PIL.Image.Image) -> "_Chunks":
        if self._tiling and self._one_tile:
            square = picture.resize((self._tiling.side,) * 2, PIL.Image.Resampling.LANCZOS)
            return _Chunks(self._context, square, skip=2)
        return _Chunks(self._context, picture)

    def _node(self, tensor: object, asking: bool, _: object) -> bool:
        """ggml asks whether to stop after a node, and there whether to go on."""
        return not next(self._nodes) % NODES_A_CHECK if asking else self._carry_on()


@dataclass(frozen=True, slots=True)
class _Tiling:
    """SmolVLM's. Left alone, mtmd scales any picture up to sixteen tiles and an overview.

    And it reads a picture of one tile twice, where the model was taught the overview alone.
    """

    side: int
    token_side: int
    OVERVIEW = "<fake_token_around_image><global-img>"

    @classmethod
    def of(cls, path: Path) -> "_Tiling | None":
        fields = gguf.GGUFReader(path).fields
        names = ("projector_type", "vision.image_size", "vision.patch_size")
        keys = [f"clip.{name}" for name in (*names, "vision.projector.scale_factor")]
        match [fields[key].contents() for key in keys if key in fields]:
            case ["idefics3", int(side), int(patch), int(scale)]:
                return cls(side, patch * scale)
        return None

    def tokens_within(self, side: int) -> int:
        return (-(-side // self.side) * self.side // self.token_side) ** 2


class _Chunks:
    """A picture as mtmd cuts it up: its tiles, and the tokens around them."""

    def __init__(self, context: Any, picture: PIL.Image.Image, skip: int = 0) -> None:
        self.context, self._handle, self._skip = context, mtmd.mtmd_input_chunks_init(), skip
        weakref.finalize(self, mtmd.mtmd_input_chunks_free, self._handle)
        pixels = np.asarray(picture).ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))
        bitmaps = (mtmd.mtmd_bitmap_p_ctypes * 1)(mtmd.mtmd_bitmap_init(*picture.size, pixels))
        marker = mtmd.mtmd_default_marker()
        text = mtmd.mtmd_input_text(marker, len(marker), False, True)
        status = mtmd.mtmd_tokenize(context, self._handle, ctypes.pointer(text), bitmaps, 1)
        mtmd.mtmd_bitmap_free(bitmaps[0])
        if status:
            raise InvalidRequest(f"This model refused a picture: {libllama.complaint()}", "images")

    def __iter__(self) -> Iterator[Any]:
        places = range(self._skip, mtmd.mtmd_input_chunks_size(self._handle))
        return (mtmd.mtmd_input_chunks_get(self._handle, at) for at in places)


def _is_image(chunk: Any) -> bool:
    return bool(mtmd.mtmd_input_chunk_get_type(chunk) != mtmd.MTMD_INPUT_CHUNK_TYPE_TEXT)


def _placeholder(tokenizer: Tokenizer, template: str) -> int:
    """mtmd names none. The model never reads it, so any control token that is idle will do."""
    controls = tokenizer.controls
    own = [name for name in controls if regex.fullmatch(_PLACEHOLDERS[0], name)]
    idle = [
        n
        for n, t in controls.items()
        if n not in template and t not in (tokenizer.bos, tokenizer.eos)
    ]
    spare = [name for name in idle if regex.search(_PLACEHOLDERS[1], name)]
    if not (names := own[:1] or spare or idle):
        raise ModelError("Its vocabulary has no token to hold a picture's place.")
    return controls[names[-1]]
