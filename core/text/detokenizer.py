"""Token ids to whole characters, one token at a time."""

import codecs
from collections.abc import Iterable

from tokendial.core.tokenizer import Tokenizer


class Detokenizer:
    """Holds back only the bytes of an unfinished character. Bytes that form none are dropped."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        *,
        skip_controls: bool = True,
        keep: Iterable[str] = (),
        starts_text: bool = False,
        spaced: bool = False,
    ) -> None:
        """`keep` names control tokens that the reply's reader must see even so.

        With `starts_text`, the space that SentencePiece puts before a first word is dropped,
        and so is any tokenizer's if the prompt format is `spaced`.
        """
        self._pieces = tokenizer.pieces
        kept = {tokenizer.controls.get(name) for name in keep}
        self._hidden = tokenizer.control_ids - kept if skip_controls else frozenset()
        self._drop_space = starts_text and (spaced or tokenizer.adds_space)
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="ignore")

    @property
    def in_character(self) -> bool:
        return bool(self._decoder.getstate()[0])

    def feed(self, token: int) -> str:
        if token in self._hidden:
            return ""
        piece = self._pieces[token]
        if self._drop_space:
            piece, self._drop_space = piece.removeprefix(b" "), False
        return self._decoder.decode(piece)
