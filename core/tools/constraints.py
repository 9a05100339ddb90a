"""Regular expressions, choices and grammars, made ready for llguidance."""

import json
import re
from contextlib import suppress
from functools import lru_cache

from llguidance import LLMatcher
from llguidance.gbnf_to_lark import gbnf_to_lark, is_lark_syntax

from tokendial.core.constraint import Constraint
from tokendial.core.errors import InvalidRequest
from tokendial.core.tools.lark import regex_lexeme
from tokendial.core.tools.schemas import beyond_limits, problem_in
from tokendial.core.tools.stack import on_deep_stack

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
        return f"start: {regex_lexeme(constraint.regex)}"
    if is_lark_syntax(grammar := constraint.grammar or ""):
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
        return gbnf_to_lark(grammar)
    except RecursionError:
        raise unenforceable("it is too complex", "grammar") from None
    except Exception as error:  # the library raises nothing narrower
        raise InvalidRequest(
            f"This grammar cannot be read: {str(error)[:300]}. "
            "GBNF needs a rule `root ::= ...`, and Lark a rule `start: ...`.",
            "grammar",
        ) from None


def _schema_problem(lark: str) -> str:
    """A schema within a grammar has the same limits as any other."""
    for opening in re.finditer(r"%json\s*(?=\{)", lark):
        with suppress(ValueError, RecursionError):  # llguidance says what is wrong with it
            if problem := beyond_limits(json.JSONDecoder().raw_decode(lark, opening.end())[0]):
                return problem
    return ""
