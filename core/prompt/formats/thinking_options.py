"""What a chat template lets one say about thinking, and under which names.

Callers always say `enable_thinking` and `reasoning_effort`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

SWITCHES = ("enable_thinking", "thinking")
EFFORTS = ("reasoning_effort", "thinking_effort", "reasoning_strength")
LEVELS = ("minimal", "low", "medium", "high", "xhigh", "max")
USUAL_LEVELS = ("low", "medium", "high")


@dataclass(frozen=True, slots=True, kw_only=True)
class ThinkingOptions:
    switch: str | None = None
    """The variable that turns thinking on and off."""
    on_by_default: bool = True
    effort: str | None = None
    """The variable that takes one of `levels`."""
    levels: tuple[str, ...] = ()

    @classmethod
    def of(cls, source: str, render: Callable[[Mapping[str, Any]], str]) -> Self:
        """`render` writes one prompt with these variables, or nothing if the template refuses."""
        switches = (name for name in SWITCHES if name in source)
        switch = next((n for n in switches if render({n: True}) != render({n: False})), None)
        on = {switch: True} if switch else {}
        effort = next((name for name in EFFORTS if name in source), None)
        levels: tuple[str, ...] = ()
        if effort and "probe-level" in render(on | {effort: "probe-level"}):
            levels = USUAL_LEVELS  # it writes whatever it is given
        elif effort:
            named = (level for level in LEVELS if f"'{level}'" in source.replace('"', "'"))
            levels = tuple(level for level in named if render(on | {effort: level}))
        return cls(
            switch=switch,
            on_by_default=not switch or render({}) != render({switch: False}),
            effort=effort if levels else None,
            levels=levels,
        )

    def translate(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The options, with our two names also under the template's own."""
        own = {}
        if self.switch and SWITCHES[0] in options:
            own[self.switch] = options[SWITCHES[0]]
        if self.effort and options.get(EFFORTS[0]) in self.levels:
            own[self.effort] = options[EFFORTS[0]]
        return own | dict(options)
