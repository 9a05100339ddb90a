"""Running a stranger's Jinja within limits.

Jinja's own sandbox keeps a template away from Python. This one also bounds its time and memory:
each loop, call and filter looks at the clock, each new value is weighed, and the few operations
that can multiply a value's size are estimated before they run.

This is the only module that leans on Jinja's internals: `Environment.concat`, its wrapper around
`str.format`, and the keywords that it adds to a call. So Jinja is pinned to one minor version.
"""

import json
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, ValuesView
from collections.abc import Set as AbstractSet
from contextvars import ContextVar
from datetime import datetime
from itertools import permutations
from typing import Any, NoReturn, TypeVar

from jinja2 import TemplateError, Undefined, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from tokendial.core.errors import InvalidRequest

MAX_SECONDS = 2.0
"""Of processor time, for one prompt."""
MAX_VALUE, MAX_TOTAL = 2**21, 2**29
"""Characters in one value and in all values together, beyond a multiple of the input's."""

T = TypeVar("T")
_CONTAINERS = (list, tuple, Mapping, AbstractSet, ValuesView)
_TRAINING_TAG = re.compile(r"({%[-+]?\s*(?:end)?)generation(?=\s*[-+]?%})")
_APPEND = re.compile(r"\bset _ = (\w+\.\w+)\.append\((\w+)\)")
_POP_FIRST = re.compile(r"\bset (\w+) = (\w+\.\w+)\.pop\(0\)")
_FILTERS_LEFT_OUT = ("batch", "center", "pprint", "round", "slice", "sum", "urlize", "wordwrap")
_METHODS_LEFT_OUT = {"center", "expandtabs", "ljust", "rjust", "to_bytes", "translate", "zfill"}
_WIDE_FIELD = re.compile(r"%(\([^)]*\))?[-+ #.\d]{0,9}(\*|\d{4})|{[^{}:]*:[^{}]{0,9}({|\d{4})")


class Runaway(InvalidRequest):
    """A template went past a limit."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"The model's chat template was stopped: {reason}.", "messages")


class SandboxedTemplate:
    """A template with the settings and helpers that transformers gives chat templates."""

    def __init__(self, source: str) -> None:
        environment = _Environment()
        # {% generation %} only marks text for training. A `with` block renders the same.
        source = _without_mutation(_TRAINING_TAG.sub(r"\1with", source))
        tree = _Metering().visit(environment.parse(source))
        self._template = environment.from_string(tree.set_environment(environment))

    def render(self, variables: Mapping[str, Any]) -> str:
        reset = _meter.set(_Meter(variables))
        try:
            return self._template.render(variables)
        finally:
            _meter.reset(reset)


def _without_mutation(source: str) -> str:
    """Templates made for llama.cpp keep a queue in a namespace. Here no value may change."""
    source = _APPEND.sub(r"set \1 = \1 + [\2]", source)
    return _POP_FIRST.sub(r"set \1 = \2[0] %}{% set \2 = \2[1:]", source)


class _Meter:
    """What one rendering may still use."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self._known: dict[int, tuple[object, int]] = {}
        given = self.weigh(variables)
        self._largest, self._left = MAX_VALUE + 16 * given, MAX_TOTAL + 32 * given
        self._deadline = time.thread_time() + MAX_SECONDS

    def expect(self, size: int = 0) -> None:
        if size > self._largest or self._left < 0:
            raise Runaway("it takes too much memory")
        if time.thread_time() > self._deadline:
            raise Runaway(f"it takes more than {MAX_SECONDS:g} seconds")

    def charge(self, value: T) -> T:
        if isinstance(value, int) and value.bit_length() > 2**14:
            raise Runaway("it makes too large a number")
        if isinstance(value, str | bytes):
            self._left -= len(value)
        elif isinstance(value, _CONTAINERS):
            self._left -= 8 * len(value)
        self.expect(self.weigh(value))
        return value

    def weigh(self, value: object) -> int:
        """About the length of `value` as text. A part that it holds twice counts twice."""
        if isinstance(value, str | bytes):
            return len(value) + 1
        if isinstance(value, int):
            return 1 + value.bit_length() // 3
        if value is None or isinstance(value, float | range | Undefined):
            return 8
        if not isinstance(value, _CONTAINERS):
            return MAX_VALUE // 4  # a namespace or the like, which may come to hold anything
        if id(value) not in self._known:  # kept alive, so that no other value gets its id
            parts = [*value, *value.values()] if isinstance(value, Mapping) else value
            self._known[id(value)] = value, 8 + sum(map(self.weigh, parts))
        return self._known[id(value)][1]


_meter: ContextVar[_Meter] = ContextVar("meter")


class _Metering(NodeTransformer):
    """Sends what Jinja would otherwise run inline through filters, which are metered."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = _through("each", node.iter)
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        return _through("join", self.visit(nodes.List(node.nodes, lineno=node.lineno)))

    def visit_List(self, node: nodes.Expr) -> nodes.Node:
        self.generic_visit(node)
        return node if getattr(node, "ctx", "load") != "load" else _through("same", node)

    visit_Tuple = visit_Dict = visit_List

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        self.generic_visit(node)
        return _through("same", node) if isinstance(node.arg, nodes.Slice) else node


def _through(name: str, node: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


class _Namespace(Namespace):
    def __repr__(self) -> str:
        return "<Namespace>"  # it changes after it is weighed, so it must not print its contents


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def __init__(self) -> None:
        super().__init__(
            trim_blocks=True,
            lstrip_blocks=True,
            optimized=False,
            extensions=["jinja2.ext.loopcontrols"],
        )
        del self.globals["lipsum"]
        self.globals.update(namespace=_Namespace, raise_exception=_refuse, strftime_now=_now)
        filters = self.filters | {"tojson": _tojson, "each": _each, "same": lambda value: value}
        self.filters = {n: _metered(n, f) for n, f in filters.items() if n not in _FILTERS_LEFT_OUT}
        self.tests = {name: _metered(name, test) for name, test in self.tests.items()}

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        return attr not in _METHODS_LEFT_OUT and super().is_safe_attribute(obj, attr, value)

    def call(self, context: Context, function: Any, /, *args: Any, **keywords: Any) -> Any:
        method = getattr(function, "__wrapped__", function)  # Jinja wraps str.format
        if isinstance(text := getattr(method, "__self__", None), str | bytes):
            args = tuple(list(arg) if isinstance(arg, Iterator) else arg for arg in args)
            given = [*args, *(v for k, v in keywords.items() if not k.startswith("_"))]
            _expect(
                method.__name__, [*given, text] if method.__name__ == "join" else [text, *given]
            )
        return _meter.get().charge(super().call(context, function, *args, **keywords))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        _expect(operator, [left, right])
        return _meter.get().charge(super().call_binop(context, operator, left, right))

    def concat(self, parts: Iterable[str]) -> str:
        meter, kept, size = _meter.get(), [], 0
        for part in parts:
            kept.append(part)
            meter.expect(size := size + len(part) + 1)
        return "".join(kept)


def _metered(name: str, function: Any) -> Callable[..., Any]:
    @pass_context  # which also keeps Jinja from running it while it compiles
    def run(context: Context, value: Any, /, *args: Any, **keywords: Any) -> Any:
        if name in ("join", "tojson") and isinstance(value, Iterator):
            value = list(value)
        _expect(name, [value, *args, *keywords.values()])
        return _meter.get().charge(Context.call(context, function, value, *args, **keywords))

    return run


def _expect(operation: str, values: list[Any]) -> None:
    """Refuse an operation whose result would be too large, before it is made."""
    meter, size = _meter.get(), 0
    match operation, values:
        case "*", [int(count), other] | [other, int(count)] if not isinstance(other, int | float):
            size = count * meter.weigh(other)
        case "**", [int(base), int(power)]:
            size = 64 * base.bit_length() * power
        case "join", [items, glue, *_]:
            size = meter.weigh(items) + len(items) * meter.weigh(glue)
        case "replace", [bytes(text), *others]:
            size = len(text) * meter.weigh(others)
        case "replace", [text, *others]:  # as keywords, the old and the new come in either order
            pairs = permutations(map(str, others[:3]), 2)
            size = max((str(text).count(old) * len(new) for old, new in pairs), default=0)
        case "indent", [text, *widths]:
            width = max([4, *(w if isinstance(w, int) else meter.weigh(w) for w in widths)])
            size = len(str(text).splitlines()) * width + width
        case "%" | "format" | "format_map", [text, *fields] if not isinstance(text, int | float):
            if _WIDE_FIELD.search(text := str(text)):
                raise Runaway("it pads text too widely")
            size = (text.count("%") + text.count("{")) * (meter.weigh(fields) + 1000)
    meter.expect(size)


def _each(items: Iterable[T]) -> Iterator[T]:
    meter = _meter.get()
    for item in items:
        meter.expect()
        yield item


def _tojson(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """As transformers has it. Jinja's own escapes HTML."""
    if len(str(options)) > 100 or options.get("indent") not in (None, "\t", *range(17)):
        raise Runaway("it pads JSON too widely")
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def _now(pattern: str) -> str:
    return datetime.now().strftime(pattern[:200])
