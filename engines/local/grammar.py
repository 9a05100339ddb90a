"""Holding a reply to a grammar, token by token, with llguidance."""

from collections.abc import Collection
from functools import lru_cache

import numpy as np
from llguidance import LLMatcher, LLTokenizer, TokenizerWrapper

from tokendial.core.errors import InvalidRequest
from tokendial.core.events import Logits
from tokendial.core.tokenizer import Tokenizer
from tokendial.core.tools.constraints import unenforceable
from tokendial.core.tools.schemas import problem_in
from tokendial.core.tools.stack import on_deep_stack


class Grammar:
    """Where one reply stands in its grammar."""

    def __init__(
        self, lark: str, tokenizer: Tokenizer, end_ids: Collection[int], field: str = "json_schema"
    ) -> None:
        """Raises `InvalidRequest` about `field` if the grammar does not compile."""
        self._field = field
        self._end_ids = list(end_ids)
        self._begun = False
        trie = _trie(tokenizer, min(end_ids, default=0))
        self._matcher = on_deep_stack(lambda: LLMatcher(trie, lark, log_level=0))
        self._matcher.compute_bitmask()  # the slowest mask, and the one that shows most faults
        self._check()

    @property
    def complete(self) -> bool:
        """Whether nothing more can follow."""
        return bool(self._matcher.is_stopped())

    def restrict(self, logits: Logits) -> Logits:
        self._begun = True
        mask = np.frombuffer(self._matcher.compute_bitmask(), dtype=np.uint8)
        self._check()
        allowed = np.unpackbits(mask, count=len(logits), bitorder="little").view(bool)
        allowed[self._end_ids] = self._matcher.is_accepting()
        return np.where(allowed, logits, np.float32(-np.inf))

    def accept(self, token: int) -> None:
        if not self._matcher.consume_token(token) and not self._begun:
            message = "The start of the reply does not fit the schema, constraint or tools."
            raise InvalidRequest(message, "reply_start")
        self._check()

    def _check(self) -> None:
        if self._matcher.is_error():
            problem = problem_in(self._matcher.get_error())
            if self._field != "json_schema":
                raise unenforceable(problem, self._field)
            raise InvalidRequest(f"This schema cannot be enforced: {problem}", self._field)


@lru_cache(maxsize=4)
def _trie(tokenizer: Tokenizer, end: int) -> LLTokenizer:
    return LLTokenizer(TokenizerWrapper(_Vocabulary(tokenizer, end)))


class _Vocabulary:
    """A tokenizer, in the shape that llguidance's wrapper reads."""

    def __init__(self, tokenizer: Tokenizer, end: int) -> None:
        self.tokens = list(tokenizer.pieces)
        self.special_token_ids = sorted(tokenizer.control_ids)
        self.eos_token_id = end
        self.bos_token_id = tokenizer.bos
        self._encode = tokenizer.encode_continuation

    def __call__(self, text: str) -> list[int]:
        if not isinstance(text, str):  # how the wrapper learns that we take no bytes
            raise TypeError
        return self._encode(text)
