"""A reply as shaded tokens with their alternatives, in HTML that needs no script and no network."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from tokendial.core.events import Token
from tokendial.core.text.spelling import Speller

CHANCES = (0.9, 0.6, 0.3, 0.1)
"""Below each, a token takes the next shade."""
SHADED = "A stronger colour is more surprising. Point at a token for its odds."
UNSHADED = "These tokens have no probabilities. Ask for them with logprobs=5."
# The shades are translucent, so that they suit a light page and a dark one.
STYLE = """
.tokendial-reply { position: relative; line-height: 2; white-space: pre-wrap; overflow-wrap: anywhere; }
.tokendial-reply .token { margin-right: 1px; padding: 2px 0; border-radius: 3px; cursor: default; }
.tokendial-reply .token:is(:hover, :focus) { outline: 2px solid currentColor; }
.tokendial-reply .shade-0 { background: rgb(128 128 120 / 12%); }
.tokendial-reply .shade-1 { background: rgb(245 200 50 / 24%); }
.tokendial-reply .shade-2 { background: rgb(250 180 20 / 42%); }
.tokendial-reply .shade-3 { background: rgb(248 145 10 / 56%); }
.tokendial-reply .shade-4 { background: rgb(235 105 10 / 68%); }
.tokendial-reply .odds { display: none; position: absolute; z-index: 1; left: 0; margin-top: 4px; padding: 6px; border-radius: 8px; background: var(--background-fill-primary, var(--jp-layout-color1, Canvas)); box-shadow: 0 2px 12px rgb(0 0 0 / 30%); pointer-events: none; }
.tokendial-reply:has(.odds) { padding-bottom: 3em; }
.tokendial-reply .token:hover .odds, .tokendial-reply:not(:has(.token:hover)) .token:focus .odds { display: flex; flex-wrap: wrap; gap: 4px 6px; }
.tokendial-reply .odds > span { padding: 0 7px; border: 1px solid rgb(128 128 128 / 45%); border-radius: 6px; font: 13px/1.9 ui-monospace, monospace; white-space: pre; }
.tokendial-reply .odds > .chosen { border-color: currentColor; font-weight: 700; }
.tokendial-reply .hint { display: block; font-size: 12px; opacity: 0.7; }
"""  # noqa: E501


def tokens_html(tokens: Sequence[Token]) -> str:
    has_odds = any(token.logprob is not None for token in tokens)
    hint = SHADED if has_odds else UNSHADED
    body = "".join(_spans(tokens)) + (f'<span class="hint">{hint}</span>' if tokens else "")
    # The two class names keep a notebook from reading dollar signs as mathematics.
    classes = "tokendial-reply mathjax_ignore tex2jax_ignore"
    return f'<style>{STYLE}</style><div class="{classes}" dir="auto">{body}</div>'


def _spans(tokens: Sequence[Token]) -> Iterator[str]:
    """The tokens of one character share a span, with the odds of the least likely."""
    speller, has_pieces = Speller(), any(token.piece for token in tokens)
    group: list[tuple[float, str]] = []
    for token in tokens:
        piece = token.piece if has_pieces else (token.reasoning + token.text).encode()
        if token.logprob is not None:
            group.append((math.exp(token.logprob), _odds(token, speller)))
        if not (text := escape(speller.feed(piece))):
            continue
        chance, odds = min(group, default=(1.0, ""))
        shade, focus = sum(chance < step for step in CHANCES), ' tabindex="0"' * bool(odds)
        shown = text.replace("\n", "↵\n")
        yield f'<span class="token shade-{shade}"{focus}>{shown}{odds}</span>'
        group.clear()


def _odds(token: Token, speller: Speller) -> str:
    pieces = {each.piece: each.logprob for each in token.alternatives}
    pieces.setdefault(token.piece, token.logprob or 0.0)
    chips = []
    for piece, logprob in pieces.items():
        label = escape(speller.label(piece).replace("\n", "↵").replace(" ", "␣"))
        chosen = ' class="chosen"' * (piece == token.piece)
        chips.append(f"<span{chosen}>{label} {100 * math.exp(logprob):.3g}%</span>")
    return f'<span class="odds">{"".join(chips)}</span>'
