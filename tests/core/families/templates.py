"""llama.cpp's collection of real chat templates, each with a vocabulary made from its markers."""

import re
from functools import cache

from tests.support.prompts import Alphabet, prompter_for
from tokendial.engines import llama_source
from tokendial.engines.progress import silent

# By file name, which is all that the project keeps of them.
NATIVE = {
    "Hermes": [
        *("Qwen-Qwen2.5-7B-Instruct", "Qwen-Qwen3-0.6B", "Qwen-QwQ-32B", "MiMo-VL", "Reka-Edge"),
        *("ibm-granite-granite-4.0", "ibm-granite-granite-4.1", "Bielik-11B-v3.0-Instruct"),
        "NousResearch-Hermes-2-Pro-Llama-3-8B-tool_use",
        "NousResearch-Hermes-3-Llama-3.1-8B-tool_use",
    ],
    "Qwen3-Coder": [
        *("Qwen3-Coder", "Qwen3.5-4B", "StepFun3.5-Flash", "LFM3"),
        "NVIDIA-Nemotron-3-Nano-30B-A3B-BF16",
    ],
    "Seed-OSS": ["ByteDance-Seed-OSS"],
    "Gemma 4": ["google-gemma-4-31B-it"],
    "gpt-oss": ["openai-gpt-oss-120b", "llm-jp-llm-jp-4.1-8b-thinking"],
    "Llama 3": [f"meta-llama-Llama-3.{size}-Instruct" for size in ("1-8B", "2-3B", "3-70B")],
    "Mistral": [
        "Mistral-Small-3.2-24B-Instruct-2506",
        "mistralai-Ministral-3-14B-Reasoning-2512",
        "unsloth-mistral-Devstral-Small-2507",
    ],
    "Mistral Nemo": ["mistralai-Mistral-Nemo-Instruct-2407"],
    "GLM-4.5": [
        *("GLM-4.6", "GLM-4.7-Flash", "Spark2.5", "inclusionai-ling-3.0-flash"),
        *("poolside-Laguna-S-2.1", "poolside-Laguna-XS-2.1", "poolside-Laguna-XS.2"),
    ],
    "DeepSeek-R1": [
        "deepseek-ai-DeepSeek-R1-Distill-Llama-8B",
        "deepseek-ai-DeepSeek-R1-Distill-Qwen-32B",
        "llama-cpp-deepseek-r1",
    ],
    "DeepSeek-V3.1": ["deepseek-ai-DeepSeek-V3.1"],
    "DeepSeek-V3.2": ["deepseek-ai-DeepSeek-V3.2"],
    "DeepSeek-V4": ["deepseek-ai-DeepSeek-V4", "deepseek-ai-DeepSeek-V4-Flash-0731"],
    "Kimi K2": ["Kimi-K2-Instruct", "Kimi-K2-Thinking", "moonshotai-Kimi-K2"],
    "Kimi K3": ["Kimi-K3"],
    "LFM2": ["LFM2-8B-A1B", "LFM2.5-8B-A1B", "LFM2.5-Instruct", "LFM2.5-VL"],
    "MiniCPM5": ["openbmb-MiniCPM5-1B"],
    "MiniMax-M2": ["MiniMax-M2"],
    "Granite 3": ["ibm-granite-granite-3.3-2B-Instruct"],
    "Nemotron Nano 2": ["NVIDIA-Nemotron-Nano-v2"],
}
FAMILY_OF = {name: family for family, names in NATIVE.items() for name in names}
NOT_FOR_CHAT = {
    *("MiniMaxAI-MiniMax-Music3-tts", "Zyphra-ZONOS3-Mini-tts", "hexgrad-Kokoro-82M-tts"),
    *("n4ze3m-tiny-voca-tts", "Qwen3-ASR", "google-translategemma-4b-it"),
    "fireworks-ai-llama-3-firefunction-v2",  # it needs variables of its own
}
FALLBACK = [
    *("Apertus-8B-Instruct", "Apriel-1.6-15b-Thinker-fixed", "unsloth-Apriel-1.5", "Cohere2MoE"),
    "CohereForAI-c4ai-command-r-plus-tool_use",
    "CohereForAI-c4ai-command-r7b-12-2024-tool_use",
    *("GigaChat3-10B-A1.8B", "GigaChat3.1-10B-A1.8B", "HuggingFaceTB-SmolLM3-3B", "IFM-K2-Horizon"),
    *("MiniMax-M1", "MiniMax-M3", "google-gemma-2-2b-it", "llama-cpp-rwkv-world", "tencent-Hy3"),
    *("meetkai-functionary-medium-v3.1", "meetkai-functionary-medium-v3.2"),
    *("microsoft-Phi-3.5-mini-instruct", "muse-glimmer", "muse-spark", "upstage-Solar-Open-100B"),
    *("thinkingmachines-Inkling", "thinkingmachines-Inkling-2-Small"),
]
MISREAD = {
    "meetkai-functionary-medium-v3.2",  # an answer begins with "all", its recipient
    "CohereForAI-c4ai-command-r-plus-tool_use",  # its prompt asks for calls, and for no answer
}
CHAT = [*FAMILY_OF, *FALLBACK]

_MARKER = re.compile(
    r"<\|[^<>\s]+>|<[^<>\s]+\|>|<｜[^<>]+｜>|｜DSML｜|\[/?[A-Z_]{4,}\]|\[e~\[|</?seed:\w+>"
    r"|</?(?:think|tool_call|arg_key|arg_value|TOOLCALL|SPECIAL_\d+|sep|\w+_of_\w+)>"
)
_BUILT_BY_MACROS = {"Kimi-K3": "<|open|><|close|><|sep|>", "tencent-Hy3": "<｜hy_eos:opensource｜>"}
# What each model's own files name as its end, where its template does not write it after a turn.
_ENDS = {
    "Cohere2MoE": "<|END_OF_TURN_TOKEN|>",
    "IFM-K2-Horizon": "<|ifm|im_end|>",
    "thinkingmachines-Inkling": "<|content_model_end_sampling|>",
    "thinkingmachines-Inkling-2-Small": "<|content_model_end_sampling|>",
}


def folder():
    return llama_source.fetch(silent) / "models" / "templates"


def source_of(name):
    return (folder() / f"{name}.jinja").read_text("utf-8")


@cache
def prompter_of(name, special=True):
    """A vocabulary may hold a marker as a control token, or as an ordinary one."""
    source = source_of(name)
    markers = sorted(set(_MARKER.findall(source + _BUILT_BY_MACROS.get(name, ""))))
    eos = _ENDS.get(name, "</s>")
    tokens = Alphabet(*markers, bos="<s>", eos=eos)
    prompter = prompter_for(tokens, source, context=100_000)
    if special:
        return prompter
    ends = {tokens.decode([token]) for token in prompter.end_ids}
    ordinary = Alphabet(*sorted(ends), bos="<s>", eos=eos, added=sorted({*markers} - ends))
    return prompter_for(ordinary, source, context=100_000)
