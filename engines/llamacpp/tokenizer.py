"""The tokenizer inside a GGUF file."""

import ctypes
import re
import unicodedata
from itertools import pairwise

import llama_cpp

from tokendial.core.errors import ModelError
from tokendial.core.tokenizer import Tokenizer
from tokendial.core.unicode import well_formed
from tokendial.core.vocabulary import any_of
from tokendial.engines.llamacpp.model import GgufModel

_SPECIAL = llama_cpp.LLAMA_TOKEN_ATTR_CONTROL | llama_cpp.LLAMA_TOKEN_ATTR_UNKNOWN
_ADDED = llama_cpp.LLAMA_TOKEN_ATTR_USER_DEFINED
_LONGEST_RUN = 1024
_RUN = re.compile(rf"\S{{1,{_LONGEST_RUN}}}|\s{{1,{_LONGEST_RUN}}}")


class GgufTokenizer(Tokenizer):
    """Give it a `vocab_only` model of its own: it stays usable after the weights are freed."""

    def __init__(self, model: GgufModel) -> None:
        vocab = llama_cpp.llama_model_get_vocab(model.handle)
        kind, size = llama_cpp.llama_vocab_type(vocab), llama_cpp.llama_vocab_n_tokens(vocab)
        if kind == llama_cpp.LLAMA_VOCAB_TYPE_NONE or not size:
            raise ModelError("This GGUF file has no vocabulary, so it is not a language model.")
        self._model, self._vocab = model, vocab
        self.pieces = self._read_pieces(size)
        kinds = [llama_cpp.llama_vocab_get_attr(vocab, token) for token in range(size)]
        special = [token for token, flags in enumerate(kinds) if flags & _SPECIAL]
        self.added = {self.decode([t]): t for t, flags in enumerate(kinds) if flags & _ADDED}
        self.controls = {self.decode([token]): token for token in special if self.pieces[token]}
        bos, eos = llama_cpp.llama_vocab_bos(vocab), llama_cpp.llama_vocab_eos(vocab)
        self.bos, self.eos = (token if token >= 0 else None for token in (bos, eos))
        self.adds_bos = llama_cpp.llama_vocab_get_add_bos(vocab)
        ends = {token for token in special if llama_cpp.llama_vocab_is_eog(vocab, token)}
        # llama.cpp also counts the separators of code infilling, which transformers does not.
        infill = {llama_cpp.llama_vocab_fim_rep(vocab), llama_cpp.llama_vocab_fim_sep(vocab)}
        self.end_ids = frozenset(ends - infill)
        # Two habits of the original tokenizer that llama.cpp lacks, as our converter notes them.
        self._composes = model.text("tokenizer.ggml.normalizer.nfc") == "true"
        self._spaces_once = model.text("tokendial.space_prefix_once") == "true"
        self._control = re.compile(f"({any_of(self.controls)})")
        self._uses_regex = kind == llama_cpp.LLAMA_VOCAB_TYPE_BPE

    def encode(self, text: str, *, controls: bool) -> list[int]:
        if self._composes:
            text = unicodedata.normalize("NFC", text)
        if self._uses_regex:
            return [t for part in self._in_parts(text) for t in self._tokenize(part, controls)]
        if not self._spaces_once:
            return self._tokenize(text, controls)
        first, *rest = self._control.split(text) if controls else [text]
        ids = self._tokenize(first.removeprefix(" "), False) if first != " " else self._follow(" ")
        for name, part in zip(rest[::2], rest[1::2], strict=True):
            ids += [self.controls[name], *self._follow(part)]
        return ids

    def frame(self) -> tuple[list[int], list[int]]:
        """The special tokens that llama.cpp would put before a text, and after it."""
        ids = self._tokenize("", False, framed=True)
        before = int(self.adds_bos or len(ids) > 1)
        return ids[:before], ids[before:]

    def _in_parts(self, text: str) -> list[str]:
        """llama.cpp splits words with a recursive `std::regex`, and a long enough word overflows
        the stack. So very long runs are cut, though never inside a control token."""
        cuts = [run.end() for run in _RUN.finditer(text) if len(run[0]) == _LONGEST_RUN]
        if cuts:
            names = self._control.finditer(text)
            starts = {at: name.start() for name in names for at in range(*name.span())}
            cuts = [starts.get(cut, cut) for cut in cuts]
        return [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]

    def _follow(self, text: str) -> list[int]:
        """Ids without the space that llama.cpp puts before every stretch of text."""
        anchor = "\U0010ffff"  # in no vocabulary, so it merges with nothing
        return self._tokenize(anchor + text, False)[len(self._tokenize(anchor, False)) :]

    def _tokenize(self, text: str, controls: bool, *, framed: bool = False) -> list[int]:
        data = well_formed(text).encode()
        capacity = len(data) + 8
        while True:
            ids = (llama_cpp.llama_token * capacity)()
            count = llama_cpp.llama_tokenize(
                self._vocab, data, len(data), ids, capacity, framed, controls
            )
            if count >= 0:
                return ids[:count]
            capacity = -count

    def _read_pieces(self, size: int) -> list[bytes]:
        pieces, buffer = [], ctypes.create_string_buffer(256)
        for token in range(size):
            while (
                length := llama_cpp.llama_token_to_piece(
                    self._vocab, token, buffer, len(buffer), 0, True
                )
            ) < 0:
                buffer = ctypes.create_string_buffer(-length)
            pieces.append(buffer.raw[:length])
        return pieces
