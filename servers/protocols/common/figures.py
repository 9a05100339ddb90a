"""A reply's probabilities and timings, as JSON."""

from tokendial.core.events import Alternative, Finish, Token
from tokendial.servers.protocols.common.objects import Json

NO_CHANCE = -9999.0
"""How OpenAI writes a log-probability of minus infinity."""


def logprob_of(token: Token) -> Json:
    return _candidate(token) | {"top_logprobs": [_candidate(a) for a in token.alternatives]}


def spelled(piece: bytes) -> str:
    """Part of a character is written as OpenAI writes it."""
    try:
        return piece.decode()
    except UnicodeDecodeError:
        return "bytes:" + "".join(f"\\x{byte:02x}" for byte in piece)


def finite(token: Token | Alternative) -> float:
    return max(NO_CHANCE, token.logprob or 0.0)


def timings_of(finish: Finish) -> Json:
    """In llama-server's shape. The prompt's time is all the wait for the first token."""
    usage, times = finish.usage, finish.timings
    waited = times.total if times.first_token is None else times.first_token
    read = max(usage.prompt_tokens - usage.cached_tokens, 0)
    speed = times.tokens_per_second or 0.0
    return {
        "cache_n": usage.cached_tokens,
        "prompt_n": read,
        "prompt_ms": round(1000 * waited, 3),
        "prompt_per_token_ms": round(1000 * waited / read, 3) if read else 0.0,
        "prompt_per_second": round(read / waited, 3) if waited else 0.0,
        "predicted_n": usage.completion_tokens,
        "predicted_ms": round(1000 * (times.total - waited), 3),
        "predicted_per_token_ms": round(1000 / speed, 3) if speed else 0.0,
        "predicted_per_second": round(speed, 3),
    }


def _candidate(token: Token | Alternative) -> Json:
    return {"token": spelled(token.piece), "logprob": finite(token), "bytes": list(token.piece)}
