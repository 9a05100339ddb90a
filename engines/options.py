"""The settings that engines read. The app's flags and `tokendial.toml` extend these."""

from pathlib import Path
from typing import Literal

from platformdirs import user_data_path
from pydantic import AliasChoices, BaseModel, ByteSize, ConfigDict, Field, SecretStr

from tokendial.core.images import MAX_SIDE
from tokendial.core.validation import Closed
from tokendial.engines.machine import usable_cores

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
DEFAULT_CONTEXT = 4096


class EngineOptions(BaseModel):
    """How one model is loaded and run."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    context: int | None = Field(default=None, ge=16, le=2**24)
    """Tokens in one conversation. The default is 4096, or the model's limit if that is lower."""
    parallel: int = Field(default=8, ge=1, le=128)
    """Replies that one model generates at once. Further requests queue."""
    threads: int = Field(default_factory=usable_cores, ge=1, le=1024)
    """CPU threads for the model. The default is the number of usable cores."""
    data_dir: Path = Field(default_factory=lambda: user_data_path("tokendial", appauthor=False))
    """Where converted models and conversations are kept."""
    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    """auto, cpu, mps, cuda or cuda:N."""
    dtype: Literal["auto", "float32", "float16", "bfloat16"] = "auto"
    """Number type of transformers' weights and of the KV cache. auto takes the fastest."""
    gpu_layers: int = Field(default=-1, ge=-1)
    """Layers that llama.cpp puts on the GPU. -1 is all of them."""
    flash_attention: Literal["auto", "on", "off"] = "auto"
    """For llama.cpp. On a CPU, auto times both once, and turns it off if that is much faster."""
    gpus: int = Field(default=1, ge=1)
    """GPUs to spread one model over. For LMDeploy this is `tp`."""
    memory_limit: ByteSize | None = None
    """The most that loaded models may take together, such as 12GB. The default is what is free."""
    cache_tokens: int | None = Field(default=None, ge=16)
    """Size of a model's KV cache. The default is context times parallel, if memory allows."""
    speculate: bool = True
    """Guess ahead from the prompt when a reply copies it. Faster, with the same text."""
    vision: bool = True
    """Load the part of a model that sees pictures, if it has one."""
    image_size: int | None = Field(default=None, ge=32, le=MAX_SIDE)
    """Pixels on the longer side of a picture, as the model sees it. More shows small print, and
    is slower. The default is 512 on a CPU and 1024 on a GPU."""
    prompt_format: str | None = None
    """A built-in prompt format, or a Jinja file, in place of the model's own."""
    trust_remote_code: list[str] = []
    """A model whose own Python code may run. Repeatable."""
    remote_key: SecretStr | None = None
    """The key for the openai: and triton: servers that have none in per_model."""
    remote_timeout: float = Field(default=300, gt=0, le=86_400)
    """Seconds that an openai: or triton: server may stay silent before the request fails."""
    remote_tokenizer: str | None = None
    """A hub repo or folder with the tokenizer and chat template of a triton: model."""
    private_cache: bool = False
    """Reuse a cached prefix only for the visitor who sent it. A shared app always does."""

    def context_for(self, trained: int | None) -> int:
        """The context to run a model with, given the one it was trained for."""
        wanted = self.context or DEFAULT_CONTEXT
        return min(wanted, trained or wanted)

    def image_size_for(self, *, gpu: bool) -> int:
        return self.image_size or (1024 if gpu else 512)


class ModelOptions(Closed):
    """What one model does differently. A value that is left out is the app's own."""

    model_config = ConfigDict(frozen=True)

    context: int | None = Field(default=None, ge=16, le=2**24)
    quantisation: str | None = Field(
        default=None,
        pattern=r"^[\w.-]{1,64}$",
        validation_alias=AliasChoices("quantisation", "quantization"),
    )
    gpu_layers: int | None = Field(default=None, ge=-1)
    remote_key: SecretStr | None = None
    remote_key_variable: str | None = None
    """The environment variable that holds the key, so that no file has to."""

    def over(self, other: "ModelOptions") -> "ModelOptions":
        return other.model_copy(update={name: v for name, v in self if v is not None})


class CatalogOptions(EngineOptions):
    """Which models the app offers, and how much may be asked of them."""

    model: list[str] = Field(default=[DEFAULT_MODEL], min_length=1)
    """A model to offer, as ENGINE:SOURCE or just SOURCE. Repeatable; the first is the default."""
    engine: str | None = None
    """The engine for a model that names none. The default is the best one installed."""
    alias: list[str] = []
    """Another name for a model in the APIs, as NAME=MODEL. The name * stands for any that the app
    does not know. Repeatable."""
    embedding_model: str | None = None
    """A model for /v1/embeddings: a hub name, a folder or a GGUF file."""
    per_model: dict[str, ModelOptions] = {}
    """For single models, by name: context, quantisation, gpu_layers, and remote_key or
    remote_key_variable."""
    isolate: bool = True
    """Run each llama.cpp and transformers model in a process of its own, so that its crash
    leaves the app running."""
    max_queue: int = Field(default=256, ge=0)
    """Requests that may wait for one model. More are refused."""
    max_streams: int | None = Field(default=None, ge=1)
    """Replies that one client may have running or waiting: 128, or 16 on a shared app."""
    max_reply_tokens: int | None = Field(default=None, ge=1)
    """The longest reply anyone gets: no limit, or 1024 tokens on a shared app."""
