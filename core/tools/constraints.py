"""Regular expressions, choices and grammars, made ready for llguidance."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache

from llguidance import LLMatcher
from llguidance.gbnf_to_lark import gbnf_to_lark

from tokendial.core.constraint import Constraint
from tokendial.core.errors import InvalidRequest
from tokendial.core.tools.lark import regex_lexeme
from tokendial.core.tools.schemas import beyond_limits, problem_in
from tokendial.core.tools.stack import on_deep_stack

_LARK_START = re.compile(r"(?m)^\s*[?!]?start\s*:(?!:=)")
_GBNF_WORD = re.compile(
    r'#.*|<[^\s>]*>|"(?:\\.|[^"\\])*"|\[(?:\\.|[^\]\\])*\]|(?P<name>[A-Za-z][\w-]*)'
)
_ONE_LEXEME = "start: THE_WHOLE_ANSWER\nTHE_WHOLE_ANSWER:"


@lru_cache(maxsize=64)
def constraint_rule(constraint: Constraint) -> str:
    """A Lark expression for the answers that fit. Raises `InvalidRequest`."""
    [kind] = constraint.given()
    lark = _as_lark(constraint)
    # Checked by itself, so that its lines keep their numbers and its brackets are known to pair.
    if error := _schema_problem(lark) or _error_in(lark):
        raise unenforceable(problem_in(error, with_line=lark == constraint.grammar), kind)
    return f"%lark {{\n{lark}\n}}"


def unenforceable(problem: str, field: str) -> InvalidRequest:
    return InvalidRequest(f"This constraint cannot be enforced: {problem}", field)


def _as_lark(constraint: Constraint) -> str:
    if constraint.choice:
        texts = (json.dumps(text, ensure_ascii=False) for text in constraint.choice)
        return f"{_ONE_LEXEME} {' | '.join(texts)}"
    if constraint.regex is not None:
        # To llguidance, \d is a digit of any script, and a model does find the odd ones.
        plain = re.sub(r"(?s)\\.", lambda e: "[0-9]" if e[0] == r"\d" else e[0], constraint.regex)
        return f"start: {regex_lexeme(plain)}"
    if _LARK_START.search(grammar := constraint.grammar or ""):
        return grammar
    # A lexeme takes all that it can and gives nothing back, which GBNF does not expect. A grammar
    # with no recursion is spared that by being one lexeme.
    lark = _from_gbnf(grammar)
    whole = re.sub(r"(?m)^start:", _ONE_LEXEME, lark, count=1)
    return lark if _error_in(whole) else whole


def _error_in(lark: str) -> str:
    return on_deep_stack(lambda: LLMatcher.validate_grammar(lark))


def _from_gbnf(grammar: str) -> str:
    try:
        return gbnf_to_lark(_convertible(grammar))
    except RecursionError:
        raise unenforceable("it is too complex", "grammar") from None
    except Exception as error:  # the library raises nothing narrower
        raise InvalidRequest(
            f"This grammar cannot be read: {str(error)[:300]}. "
            "GBNF needs a rule `root ::= ...`, and Lark a rule `start: ...`.",
            "grammar",
        ) from None


def _convertible(gbnf: str) -> str:
    """The converter refuses an escaped hyphen, and names that would be one name in Lark."""
    alike: defaultdict[str, dict[str, int]] = defaultdict(dict, start={"": 0})

    def mended(word: re.Match[str]) -> str:
        if not (name := word["name"]):
            return re.sub(r"\\.", lambda e: r"\x2D" if e[0] == r"\-" else e[0], word[0])
        spellings = alike[re.sub("[-_]", "", name).lower()]
        number = spellings.setdefault(name, len(spellings))
        return f"{name}-alike{number}" if number and name != "root" else name

    return _GBNF_WORD.sub(mended, gbnf)


def _schema_problem(lark: str) -> str:
    """A schema within a grammar has the same limits as any other."""
    for opening in re.finditer(r"%json\s*(?=\{)", lark):
        with suppress(ValueError, RecursionError):  # llguidance says what is wrong with it
            if problem := beyond_limits(json.JSONDecoder().raw_decode(lark, opening.end())[0]):
                return problem
    return ""
