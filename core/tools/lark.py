"""Writing a grammar in llguidance's Lark syntax.

Its lexer takes the longest match and never goes back. So text that could also be the start of
something else is written as one lexeme, up to the point where the two part.
"""

import itertools
import json
import re
from collections.abc import Iterator, Set

from llguidance import LLMatcher

from tokendial.core.text.markup import WORD, WORD_PATTERN, Markup, spaced, spellings
from tokendial.core.tokenizer import Tokenizer
from tokendial.core.vocabulary import any_of

ANY = "/(?s:.*)/"


class Lark:
    """A marker that is one of the tokenizer's control tokens is that token. Any other is text."""

    def __init__(self, tokenizer: Tokenizer, markers: Set[str]) -> None:
        self._lines: list[str] = []
        self._names: dict[tuple[str, str], str] = {}
        self._numbers = itertools.count()
        self._controls = {
            name: tokenizer.controls[name] for name in markers & tokenizer.controls.keys()
        }
        self._control = re.compile(f"({any_of(self._controls)})")
        if markers & tokenizer.added.keys():
            # Or the start that two markers share would have to be spelt, and neither be one token.
            self._lines.append('%llguidance {"no_forcing": true}')

    def __str__(self) -> str:
        return "\n".join(self._lines)

    def new_name(self) -> str:
        """For a rule that refers to itself."""
        return f"rule_{next(self._numbers)}"

    def define(self, name: str, body: str) -> str:
        self._lines.append(f"{name}: {body}")
        return name

    def rule(self, *alternatives: str, options: str = "") -> str:
        key = options, " | ".join(alternatives)
        if key not in self._names:
            self._names[key] = self.new_name()
            self.define(self._names[key] + options, key[1])
        return self._names[key]

    def terminal(self, body: str) -> str:
        """One lexeme, which may be made of others."""
        if (key := ("terminal", body)) not in self._names:
            self._names[key] = self.define(self.new_name().upper(), body)
        return self._names[key]

    def markup(self, *parts: Markup, exact: bool = False) -> str:
        """These parts in a row, in any of their spellings."""
        texts = map("".join, itertools.product(*map(spellings, parts)))
        options = [" ".join(self._symbols(text, exact)) or '""' for text in texts]
        return self.rule(*options)

    def until(self, markup: Markup, text: str = ANY) -> str:
        """The lexeme `text`, up to and including the first `markup`."""
        options = []
        for spelling in spellings(markup):
            first, *rest = self._control.split(spaced(spelling), maxsplit=1)
            if rest:
                lexeme = self.terminal(f"({text}) {_regex(first)}" if first else text)
                options.append(" ".join([lexeme, *self._symbols("".join(rest))]))
            else:
                # Text that must have some length could otherwise begin with the markup itself.
                free = text if text == ANY else f"(({text}) & ~({ANY} {_regex(first)} {ANY}))"
                options.append(
                    self.rule(self.terminal(f"{free} {_regex(first)}"), options="[lazy]")
                )
        return self.rule(*options)

    def without_start(self, starts: list[str], text: str = ANY, *, exact: bool = False) -> str:
        """The lexeme `text`, unless it begins with one of these. Control tokens are no text."""
        plain = [
            _regex(start if exact else spaced(start), exact)
            for start in starts
            if not self._control.search(start)
        ]
        return self.terminal(f"({text}) & ~(({' | '.join(plain)}) {ANY})") if plain else text

    def _symbols(self, text: str, exact: bool = False) -> Iterator[str]:
        for part in filter(None, self._control.split(text if exact else spaced(text))):
            yield f"<[{self._controls[part]}]>" if part in self._controls else _regex(part, exact)


def regex_lexeme(pattern: str) -> str:
    """A regular expression, as Lark writes it."""
    [grammar] = json.loads(LLMatcher.grammar_from_regex(pattern))["grammars"]
    return str(grammar["lark_grammar"]).removeprefix("start: ")


def _regex(text: str, exact: bool = False) -> str:
    """White space is optional and bounded: a small model, once free, may never stop writing it."""

    def spell(found: re.Match[str]) -> str:
        if found["between_words"] or (exact and found[0].isspace()):
            return json.dumps(found[0])[1:-1]
        if found[0].isspace():
            return r"\n{0,3}" * ("\n" in found[0]) + " ?" * (" " in found[0])
        return WORD_PATTERN if found[0] == WORD else f"\\x{{{ord(found[0]):x}}}"

    return "/" + re.sub(r"(?P<between_words>(?<=\w) (?=\w))|\s+|[^\w<>]", spell, text) + "/"
