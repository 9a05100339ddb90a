"""The ways in which models write a tool call. Prompts, grammars and the reader all follow these."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class CallStyle:
    """Calls are `opener`, `lead`, one or more calls with `between` them, and `closer`.

    One call is `head`, the name, `neck`, the arguments as a JSON object, and `tail`.
    """

    opener: str
    lead: str = ""
    head: str = ""
    neck: str
    tail: str = ""
    between: str | None = None
    """`None` where the model was taught one call a turn."""
    closer: str = ""
    bare: bool = False
    """A reply that begins with a call needs no opener."""
    python: bool = False
    """The arguments are Python keywords, in brackets."""
    short_ids: bool = False
    """Its templates refuse a call's id unless that is nine letters and digits."""

    def write(self, name: str, arguments: str) -> str:
        """One call on its own."""
        opener = "" if self.bare else self.opener
        call = f"{self.head}{name}{self.neck}{arguments}{self.tail}"
        return f"{opener}{self.lead}{call}{self.closer}"


HERMES = CallStyle(
    opener="<tool_call>",
    lead="\n",
    head='{"name": "',
    neck='", "arguments": ',
    tail="}",
    between="\n</tool_call>\n<tool_call>\n",
    closer="\n</tool_call>",
)
LLAMA = CallStyle(
    opener="<|python_tag|>", head='{"name": "', neck='", "parameters": ', tail="}", bare=True
)
MISTRAL_LIST = CallStyle(
    opener="[TOOL_CALLS]",
    lead="[",
    head='{"name": "',
    neck='", "arguments": ',
    tail="}",
    between=", ",
    closer="]",
    short_ids=True,
)
MISTRAL = CallStyle(opener="[TOOL_CALLS]", neck="[ARGS]", between="[TOOL_CALLS]", short_ids=True)
GLM4 = CallStyle(opener="<|assistant|>", neck="\n", bare=True)
CHATGLM3 = CallStyle(
    opener="<|assistant|>", neck="\n```python\ntool_call", tail="\n```", bare=True, python=True
)


def style_of(conversation: str, name: str) -> CallStyle | None:
    """The style in which a rendered conversation calls the tool `name`, if it is one of ours."""
    text = squeeze(conversation)
    for style in (HERMES, MISTRAL_LIST, MISTRAL, LLAMA):
        start = squeeze(style.write(name, "\0").partition("\0")[0])
        if start.removesuffix(MISTRAL.neck) in text:  # Mistral may put the call's id before it
            return style
    return None


def squeeze(text: str) -> str:
    """Without white space, which models and templates place as they like."""
    return "".join(text.split())
