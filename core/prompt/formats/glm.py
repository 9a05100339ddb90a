"""The four generations of ChatGLM."""

import json
import re
from collections.abc import Iterator, Sequence

from tokendial.core.families import CHATGLM3, GLM4, Family
from tokendial.core.messages import Message
from tokendial.core.model_card import ModelCard
from tokendial.core.prompt.escaping import escaped
from tokendial.core.prompt.formats.base import Options, PromptFormat, Tools
from tokendial.core.prompt.formats.turns import exchanges, split_system
from tokendial.core.text.cleanup import ChatGlmCleanup, Strip
from tokendial.core.tokenizer import Tokenizer

TOOLS_PREAMBLE = (
    "Answer the following questions as best as you can. You have access to the following tools:"
)
ASSISTANT = "<|assistant|>"


class ChatGlm(PromptFormat):
    name = "chatglm"
    stops = ("<eop>", "\n[Round ")
    cleanup = ChatGlmCleanup
    _first_round, _gap = 0, "\n"

    def render(self, messages: Sequence[Message], tools: Tools, options: Options) -> str:
        system, turns = split_system(messages)
        rounds = (
            self._gap.join([f"[Round {number}]", f"问：{question}", f"答：{answer}"])
            for number, (question, answer) in enumerate(exchanges(turns), self._first_round)
        )
        return self._gap.join([*system, *rounds])

    def frame(self, ids: list[int], tokenizer: Tokenizer) -> list[int]:
        return ids + _known(tokenizer, "[gMASK]", "<sop>")  # as its own tokenizer ends any text


class ChatGlm2(ChatGlm):
    name = "chatglm2"
    stops = ("</s>", "\n[Round ")
    _first_round, _gap = 1, "\n\n"

    def frame(self, ids: list[int], tokenizer: Tokenizer) -> list[int]:
        return _known(tokenizer, "[gMASK]", "sop") + ids  # as its own tokenizer begins any text


class ChatGlm3(PromptFormat):
    """A turn's first line is its metadata: nothing, or the name of the tool that it calls."""

    name = "chatglm3"
    stops: tuple[str, ...] = ("</s>", "<|user|>", "<|observation|>")
    family = Family(name="ChatGLM3", signs=(), calls=CHATGLM3)
    cleanup = Strip
    _opening = "[gMASK]sop"

    def render(self, messages: Sequence[Message], tools: Tools, options: Options) -> str:
        if tools:
            listed = json.dumps([dict(tool) for tool in tools], indent=4, ensure_ascii=False)
            messages = [Message("system", f"{TOOLS_PREAMBLE}\n{listed}"), *messages]
        turns = (turn for message in messages for turn in self._turns(message))
        return self._opening + "".join(turns) + ASSISTANT

    def frame(self, ids: list[int], tokenizer: Tokenizer) -> list[int]:
        return ids

    def _turns(self, message: Message) -> Iterator[str]:
        if message.role != "assistant":
            role = "observation" if message.role == "tool" else message.role
            yield f"<|{role}|>\n{message.content}"
            return
        pieces = message.content.replace(escaped(ASSISTANT), ASSISTANT).split(ASSISTANT)
        if len(pieces) > 1:
            # The model's raw text, sent back with each piece's metadata line.
            yield from (ASSISTANT + (p if "\n" in p else f"\n{p}") for p in pieces if p)
        elif message.content or not message.tool_calls:
            yield f"{ASSISTANT}\n{message.content}"
        if style := self.family.calls:
            yield from (ASSISTANT + style.write([call]) for call in message.tool_calls)


class Glm4(ChatGlm3):
    name = "glm4"
    stops = ("<|endoftext|>", "<|user|>", "<|observation|>")
    family = Family(name="GLM-4", signs=(), calls=GLM4)
    _opening = "[gMASK]<sop>"


def detect(card: ModelCard, tokenizer: Tokenizer) -> PromptFormat | None:
    """The generations share one architecture name. Their templates and vocabularies differ."""
    if card.architecture not in ("chatglm", "glm", "glm4"):
        return None
    if template := card.chat_template:
        if "<think>" in template or "<tool_call>" in template:
            return None  # a later model, whose own template knows better
        openings = {Glm4._opening: Glm4(), ChatGlm3._opening: ChatGlm3()}
        return next((format for text, format in openings.items() if text in template), None)
    if re.search(r"chatglm-?2(?!\d)", card.name, re.IGNORECASE):
        return ChatGlm2()  # its GGUF files carry ChatGLM3's role tokens, unused
    if "<|observation|>" in tokenizer.controls:
        return Glm4() if "<sop>" in tokenizer.controls else ChatGlm3()
    return ChatGlm() if "<sop>" in tokenizer.controls else ChatGlm2()


def _known(tokenizer: Tokenizer, *names: str) -> list[int]:
    return [tokenizer.controls[name] for name in names if name in tokenizer.controls]
