"""Finding out which of OpenAI's fields a hosted model takes. No list of models says.

One question is asked with them all. A refusal costs nothing and names a field, which is then left
out. The answer that comes at last costs one token.
"""

import re
from dataclasses import replace

from PIL.Image import new

from tokendial.core.errors import GenerationError, InvalidRequest, TokendialError
from tokendial.core.images import Image
from tokendial.core.messages import Message
from tokendial.engines.remote.client import Client, Json
from tokendial.engines.remote.failures import Forbidden
from tokendial.engines.remote.openai.bodies import content_of
from tokendial.engines.remote.openai.dialects import Dialect

QUESTION = [{"role": "user", "content": "Hi"}]
_LOGPROBS = {"logprobs": True, "top_logprobs": 1}
_TRIED = {
    "logit_bias": {"0": 1},
    "seed": 1,
    "stop": ["."],
    "presence_penalty": 0.1,
    "frequency_penalty": 0.1,
    "top_p": 0.9,  # before the temperature, which is kept where only one of the two may be set
    "temperature": 0.5,
}
_NEWER_LIMIT = "max_completion_tokens"


async def negotiate(client: Client, model: str, dialect: Dialect) -> tuple[Dialect, bool]:
    """The dialect less what this model refuses, and whether it gives log-probabilities."""
    dials, with_logprobs, answer = dict(dialect.dials), True, {}
    while True:
        body: Json = {"model": model, "messages": QUESTION, dials["max_tokens"]: 1}
        body |= {dial: value for dial, value in _TRIED.items() if dial in dials}
        try:
            url = f"{client.url}/chat/completions"
            answer = await client.fetch(url, body | _LOGPROBS if with_logprobs else body)
            break
        except (InvalidRequest, GenerationError, Forbidden) as refusal:
            said = str(refusal)
            if _NEWER_LIMIT in said and dials["max_tokens"] != _NEWER_LIMIT:
                dials["max_tokens"] = _NEWER_LIMIT
            elif named := [dial for dial in _TRIED if dial in dials and _names(said, dial)]:
                del dials[named[0]]
            elif with_logprobs:
                with_logprobs = False
            elif isinstance(refusal, Forbidden):
                raise
            else:
                break
    return dialect if dials == dialect.dials else replace(dialect, dials=dials), _has_logprobs(
        answer
    )


async def sees(client: Client, model: str, dialect: Dialect) -> bool:
    """Some servers refuse a picture, and some drop it without a word, which its count shows."""
    blank = Message("user", QUESTION[0]["content"], images=(Image.of(new("RGB", (64, 64))),))
    counts: list[int] = []
    for content in (content_of(blank), blank.content):
        body = {"model": model, "messages": [{"role": "user", "content": content}]}
        try:
            url = f"{client.url}/chat/completions"
            answer = await client.fetch(url, body | {dialect.dials["max_tokens"]: 1})
        except (InvalidRequest, GenerationError) as refusal:
            return bool(counts) or "max_tokens" in str(refusal)  # one token was too few to think
        except TokendialError:  # it is busy, and will say for itself what it does not take
            return True
        match answer:
            case {"usage": {"prompt_tokens": int(count)}} if count:
                counts.append(count)
            case _:
                return True
    return counts[0] > counts[1]


def _names(refusal: str, field: str) -> bool:
    """Also as `presencePenalty`, or as one penalty for both."""
    spelt = field.replace("_", "[_ ]?") + "|penalty is not" * field.endswith("penalty")
    return bool(re.search(rf"\b(?:{spelt})\b", refusal, re.IGNORECASE))


def _has_logprobs(answer: Json) -> bool:
    match answer:
        case {"choices": [{"logprobs": {"content": [_, *_]}}, *_]}:
            return True
    return False
