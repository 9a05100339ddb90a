"""How likely the model finds the tokens that it was given."""

from collections.abc import Sequence

import numpy as np

from tokendial.core.errors import InvalidRequest
from tokendial.core.events import Logits, Scores, Token
from tokendial.core.prompt.prompter import Prompt
from tokendial.core.request import Request, Scoring
from tokendial.core.sampling.logits import read_logprobs, repair

MAX_LOGIT_BYTES = 256 * 2**20


class Scorer:
    """Reads the rows of an input in order, a chunk at a time."""

    def __init__(self, request: Request, prompt: Prompt, pieces: Sequence[bytes]) -> None:
        scoring, tokens = request.score or Scoring(), prompt.ids + prompt.start_ids
        # Nothing predicts a picture, so scoring begins after the last.
        count = len(tokens) - (prompt.images[-1].end + 1 if prompt.images else 0)
        count = count if scoring.last is None else min(max(scoring.last, 0), count)
        self._tokens, self._pieces = tokens, pieces
        self._alternatives = request.logprobs or 0
        self._scored = [Token(id=tokens[0], piece=pieces[tokens[0]])] * (count == len(tokens))
        self._rows: list[Logits] | None = [] if scoring.logits else None
        self.position = max(len(tokens) - count - 1, 0)
        """Whose logits come next. They score the token after it."""
        if scoring.logits and count > (most := MAX_LOGIT_BYTES // (4 * len(pieces))):
            raise InvalidRequest(f"Whole logits are kept for at most {most} tokens.", "score")

    def read(self, rows: Logits) -> None:
        following = self._tokens[self.position + 1 :]
        for row, token in zip(rows, following, strict=False):  # the last row scores nothing
            repair(row)
            logprob, alternatives = read_logprobs(row, token, self._alternatives, self._pieces)
            self._scored.append(
                Token(
                    id=token, piece=self._pieces[token], logprob=logprob, alternatives=alternatives
                )
            )
            if self._rows is not None:
                self._rows.append(row.copy())
            self.position += 1

    def scores(self) -> Scores:
        if self._rows is None:
            return Scores(tuple(self._scored))
        logits = np.array(self._rows, dtype=np.float32).reshape(-1, len(self._pieces))
        return Scores(tuple(self._scored), logits)
