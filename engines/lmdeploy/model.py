"""What the two LMDeploy engines share: we write the prompt and read the tokens, and it samples.

Passing token ids both ways keeps every prompt format, forced starts and stop strings exactly as
they are on the other engines.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokendial.core.errors import InvalidRequest, ModelError
from tokendial.core.model_card import ModelCard
from tokendial.core.prompt.prompter import Prompter
from tokendial.core.request import Request
from tokendial.engines.base import EngineInfo
from tokendial.engines.models.fetch import fetch_model
from tokendial.engines.models.folder import FolderTokenizer, read_card
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import Report
from tokendial.engines.prompting import format_info, make_prompter
from tokendial.engines.remote.dials import only, translate
from tokendial.engines.remote.openai.dialects import LMDEPLOY

MAX_TEMPERATURE = 2


@dataclass(frozen=True, slots=True)
class LmdeployModel:
    folder: Path
    card: ModelCard
    prompter: Prompter
    trusted: bool

    @classmethod
    def fetch(cls, source: str, options: EngineOptions, report: Report) -> "LmdeployModel":
        if options.dtype == "float32":
            raise ModelError("LMDeploy has no float32. Use --dtype auto, float16 or bfloat16.")
        folder = fetch_model(source, options, report)
        card, trusted = read_card(folder, source), source in options.trust_remote_code
        tokenizer = FolderTokenizer(folder, trust_remote_code=trusted)
        prompter = make_prompter(card, tokenizer, options, options.context_for(card.context))
        return cls(folder, card, prompter, trusted)

    def describe(self, id: str) -> EngineInfo:
        dials = frozenset({*LMDEPLOY.dials, "stop"})
        return EngineInfo(
            id=id,
            context=self.prompter.context,
            dials=dials,
            features=frozenset(
                {"raw_text", "token_ids", "reply_start", "logprobs", "json_schema", "tools"}
            ),
            defaults=only(dials, self.card.recommended),
            end_ids=self.prompter.end_ids,
            **format_info(self.prompter.format),
        )


def sampling_of(request: Request) -> dict[str, Any]:
    """The request's dials under LMDeploy's HTTP names. Raises `InvalidRequest`."""
    if request.sampling.temperature > MAX_TEMPERATURE:
        message = f"LMDeploy takes a temperature of at most {MAX_TEMPERATURE}."
        raise InvalidRequest(message, "temperature")
    if request.tool_choice == "required":
        raise InvalidRequest("LMDeploy cannot be made to call a tool. Use auto.", "tool_choice")
    dials = translate(request, LMDEPLOY.dials)
    if dials["temperature"] == 0:  # `do_sample=False` would also turn the penalty off
        dials |= {"temperature": 1.0, "top_k": 1}
    return dials
