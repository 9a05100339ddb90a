"""How each family of models marks its thinking, its tool calls and the end of its turn.

The streaming reader, the grammar and the markers that stay text when typed all come from these
declarations. A family is named for one maker, and serves every model that writes the same way.
"""

from dataclasses import dataclass, replace

from tokendial.core.text.markup import WORD
from tokendial.core.text.thinking import THINK, ThinkingStyle
from tokendial.core.tools.styles import PYTHON, CallStyle, Keywords, Tagged


@dataclass(frozen=True, slots=True, kw_only=True)
class Family:
    name: str
    signs: tuple[str, ...]
    """Any of these in a chat template, or in what it writes, suggests the family."""
    thinking: ThinkingStyle = THINK
    calls: CallStyle | None = None
    ends: tuple[str, ...] = ()
    """Tokens that end a turn although a model's files may not say so."""

    @property
    def markers(self) -> frozenset[str]:
        return self.thinking.markers.union(self.ends, self.calls.markers if self.calls else ())


def _each_in(opener: str, closer: str, style: CallStyle) -> CallStyle:
    """The style, with every call between two tags of its own."""
    return replace(style, opener=opener, between=f"{closer}\n{opener}{style.lead}", closer=closer)


def _listed(opener: str, closer: str = "") -> CallStyle:
    """One JSON list of calls."""
    return replace(_JSON_CALL, opener=opener, lead="[", between=", ", closer=f"]{closer}")


_JSON_CALL = CallStyle(opener="", lead="\n", head='{"name": "', neck='", "arguments": ', tail="}")
_XML_ARGUMENTS = Tagged(before="\n<parameter=", neck=">", after="</parameter>")
_XML_CALL = CallStyle(
    opener="",
    lead="\n",
    head="<function=",
    neck=">",
    arguments=_XML_ARGUMENTS,
    tail="\n</function>",
)
_MISTRAL_THINKING = ThinkingStyle(open="[THINK]", close="[/THINK]")
_DEEPSEEK_CALLS = CallStyle(
    opener="<｜tool▁calls▁begin｜>",
    head="<｜tool▁call▁begin｜>",
    neck="<｜tool▁sep｜>",
    tail="<｜tool▁call▁end｜>",
    between="\n",
    closer="<｜tool▁calls▁end｜>",
)


def _dsml(section: str) -> CallStyle:
    return CallStyle(
        opener=f"<｜DSML｜{section}>",
        lead="\n",
        head='<｜DSML｜invoke name="',
        neck='">',
        arguments=Tagged(
            before='\n<｜DSML｜parameter name="',
            neck='" string="true">',
            other_neck='" string="false">',
            after="</｜DSML｜parameter>",
        ),
        tail="\n</｜DSML｜invoke>",
        between="\n",
        closer=f"\n</｜DSML｜{section}>",
    )


HERMES = _each_in("<tool_call>", "\n</tool_call>", _JSON_CALL)
"""The style that most models have met in training."""
GLM4 = CallStyle(opener="<|assistant|>", neck="\n", bare=True)
CHATGLM3 = replace(GLM4, neck="\n```python\ntool_call", arguments=PYTHON, tail="\n```")

UNKNOWN = Family(name="unknown", signs=())
FAMILIES = (
    Family(
        name="gpt-oss",
        signs=("<|channel|>analysis",),
        thinking=ThinkingStyle(
            open="<|channel|>analysis<|message|>",
            close="<|end|><|start|>assistant",
            answer_open=(
                "<|channel|>final<|message|>",
                f"<|channel|>final <|constrain|> {WORD}<|message|>",
                f"<|channel|>final {WORD}<|message|>",
                "<|channel|>commentary<|message|>",
            ),
            answer_close="<|end|><|start|>assistant",
            filler="<|channel|>commentary to=assistant",
        ),
        # Its template names the function before the channel, and the model mostly after it.
        calls=CallStyle(
            opener=(
                " to=functions.",
                "<|channel|>commentary to=functions.",
                "<|channel|>analysis to=functions.",
            ),
            neck=tuple(
                f"{channel}{kind}<|message|>"
                for channel in ("<|channel|>commentary", "<|channel|>analysis", "")
                for kind in (" json", " <|constrain|> json", "")
            ),
            between="<|end|><|start|>assistant to=functions.",
        ),
        ends=("<|return|>", "<|call|>"),
    ),
    Family(
        name="Gemma 4",
        signs=("<|tool_call>", "<|channel>"),
        thinking=ThinkingStyle(
            open="<|channel>thought\n",
            close="\n<channel|>",
            filler=("<channel|>", "<|channel>thought\n<channel|>"),
        ),
        calls=CallStyle(
            opener="<|tool_call>",
            head="call:",
            arguments=Keywords(brackets="{}", assign=":", quote='<|"|>'),
            tail="<tool_call|>",
            between="<|tool_call>",
            ends_thought=True,
        ),
        ends=("<turn|>", "<|tool_response>"),
    ),
    Family(
        name="Seed-OSS",
        signs=("<seed:think>", "<seed:tool_call>"),
        thinking=ThinkingStyle(open="<seed:think>", close="</seed:think>"),
        calls=_each_in("<seed:tool_call>", "\n</seed:tool_call>", _XML_CALL),
    ),
    Family(
        name="Qwen3-Coder",
        signs=("<parameter=",),
        calls=replace(
            _each_in("<tool_call>", "\n</tool_call>", _XML_CALL),
            opener=("<tool_call>", ""),
            arguments=replace(_XML_ARGUMENTS, padded=True),
            ends_thought=True,
        ),
    ),
    Family(
        name="GLM-4.5",
        signs=("<arg_key>",),
        calls=CallStyle(
            opener="<tool_call>",
            arguments=Tagged(
                before="\n<arg_key>", neck="</arg_key>\n<arg_value>", after="</arg_value>"
            ),
            tail="\n</tool_call>",
            between="\n<tool_call>",
        ),
        ends=("<|user|>", "<|observation|>"),
    ),
    Family(name="DeepSeek-V4", signs=("<｜DSML｜tool_calls>",), calls=_dsml("tool_calls")),
    Family(
        name="DeepSeek-V3.2", signs=("<｜DSML｜function_calls>",), calls=_dsml("function_calls")
    ),
    Family(
        name="DeepSeek-R1",
        signs=("<｜tool▁sep｜>",),
        calls=replace(
            _DEEPSEEK_CALLS,
            head="<｜tool▁call▁begin｜>function<｜tool▁sep｜>",
            neck="\n```json\n",
            tail="\n```<｜tool▁call▁end｜>",
        ),
    ),
    Family(name="DeepSeek-V3.1", signs=("<｜tool▁sep｜>",), calls=_DEEPSEEK_CALLS),
    Family(
        name="Kimi K2",
        signs=("<|tool_calls_section_begin|>",),
        calls=CallStyle(
            opener="<|tool_calls_section_begin|>",
            head="<|tool_call_begin|>functions.",
            neck=f":{WORD}<|tool_call_argument_begin|>",
            tail="<|tool_call_end|>",
            between="",
            closer="<|tool_calls_section_end|>",
            ends_thought=True,
            ids="named",
        ),
    ),
    Family(
        name="Kimi K3",
        signs=("<|open|>think<|sep|>",),
        thinking=ThinkingStyle(
            open="<|open|>think<|sep|>",
            close="<|close|>think<|sep|>",
            answer_open="<|open|>response<|sep|>",
            answer_close="<|close|>response<|sep|>",
            filler="<|close|>message<|sep|>",
        ),
        calls=CallStyle(
            opener="<|open|>tools<|sep|>",
            head='<|open|>call tool="',
            neck=f'" index="{WORD}"<|sep|>',
            arguments=Tagged(
                before='<|open|>argument key="',
                neck='" type="string"<|sep|>',
                other_neck=f'" type="{WORD}"<|sep|>',
                after="<|close|>argument<|sep|>",
            ),
            tail="<|close|>call<|sep|>",
            between="",
            closer="<|close|>tools<|sep|>",
        ),
        ends=("<|end_of_msg|>",),
    ),
    Family(
        name="LFM2",
        signs=("<|tool_call_start|>", "<|tool_list_start|>", "List of tools: ["),
        calls=CallStyle(
            opener="<|tool_call_start|>",
            lead="[",
            arguments=PYTHON,
            between=", ",
            closer="]<|tool_call_end|>",
        ),
    ),
    Family(
        name="MiniCPM5",
        signs=('<param name="',),
        calls=CallStyle(
            opener='<function name="',
            neck='">',
            arguments=Tagged(before='<param name="', neck='">', after="</param>", cdata=True),
            tail="</function>",
            between='\n<function name="',
        ),
    ),
    Family(
        name="MiniMax-M2",
        signs=("<minimax:tool_call>",),
        calls=CallStyle(
            opener="<minimax:tool_call>",
            lead="\n",
            head='<invoke name="',
            neck='">',
            arguments=Tagged(before='\n<parameter name="', neck='">', after="</parameter>"),
            tail="\n</invoke>",
            between="\n",
            closer="\n</minimax:tool_call>",
        ),
    ),
    Family(
        name="Granite 3",
        signs=("<|tool_call|>",),
        thinking=replace(THINK, answer_open=("", "<response>"), answer_close="</response>"),
        calls=_listed("<|tool_call|>"),
    ),
    Family(
        name="Nemotron Nano 2", signs=("<TOOLCALL>",), calls=_listed("<TOOLCALL>", "</TOOLCALL>")
    ),
    Family(
        name="Mistral",
        signs=("[ARGS]", "[THINK]"),
        thinking=_MISTRAL_THINKING,
        calls=CallStyle(
            opener="[TOOL_CALLS]",
            # A server that hides control tokens leaves nothing after the name.
            neck=("[ARGS]", f"[CALL_ID]{WORD}[ARGS]", ""),
            between="[TOOL_CALLS]",
            ends_thought=True,
            ids="short",
        ),
    ),
    Family(
        name="Mistral Nemo",
        signs=("[TOOL_CALLS]",),
        thinking=_MISTRAL_THINKING,
        calls=replace(_listed("[TOOL_CALLS]"), tail=("}", f', "id": "{WORD}"}}'), ids="short"),
    ),
    Family(name="Hermes", signs=("<tool_call>",), calls=HERMES),
    Family(
        name="Llama 3",
        signs=('"parameters": dictionary of argument',),
        calls=replace(
            _JSON_CALL, opener="<|python_tag|>", lead="", neck='", "parameters": ', bare=True
        ),
        ends=("<|eot_id|>", "<|eom_id|>"),
    ),
    # Only the thinking of these is read. Their tools go through the fallback prompt.
    Family(
        name="Command",
        signs=("<|START_THINKING|>",),
        thinking=ThinkingStyle(open="<|START_THINKING|>", close="<|END_THINKING|>"),
    ),
    Family(
        name="MiniMax-M3",
        signs=("<mm:think>",),
        thinking=ThinkingStyle(open="<mm:think>", close="</mm:think>"),
    ),
    Family(
        name="K2 Horizon",
        signs=("<ifm|think>",),
        thinking=ThinkingStyle(open="<ifm|think>", close="</ifm|think>"),
    ),
    Family(
        name="Hy3",
        signs=("<think:opensource>",),
        thinking=ThinkingStyle(open="<think:opensource>", close="</think:opensource>"),
    ),
    Family(
        name="Apriel",
        signs=("Here are my reasoning steps:",),
        thinking=ThinkingStyle(
            open="Here are my reasoning steps:\n", close="\n[BEGIN FINAL RESPONSE]\n"
        ),
    ),
    Family(
        name="Solar Open",
        signs=("<|think|>",),
        thinking=ThinkingStyle(
            open="<|think|>",
            close="<|end|><|begin|>assistant",
            answer_open="<|content|>",
            answer_close="<|end|>",
        ),
    ),
    Family(
        name="Inkling",
        signs=("<|content_thinking|>",),
        thinking=ThinkingStyle(
            open="<|content_thinking|>",
            close="<|end_message|><|message_model|>",
            answer_open="<|content_text|>",
            answer_close="<|end_message|>",
            filler="<|message_model|>",
        ),
    ),
    Family(
        name="Muse",
        signs=(" to=self<|message|>",),
        thinking=ThinkingStyle(
            open=" to=self<|message|>",
            close="<|eom|><|start|>assistant",
            answer_open=" to=user<|message|>",
            answer_close="<|eom|><|start|>assistant",
        ),
    ),
)
"""In the order in which they are tried."""
