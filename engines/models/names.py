"""A model's name as the hub, Ollama or llama.cpp spell it, turned into a source of ours."""

import re
from urllib.parse import unquote, urlsplit

from huggingface_hub import constants

from tokendial.core.errors import SettingsError
from tokendial.engines.models import ollama
from tokendial.engines.models.hub.repository import local_path
from tokendial.engines.models.ollama import OLLAMA

_HUB_HOSTS = ("huggingface.co", "hf.co", "hf-mirror.com")
_COMMAND = re.compile(
    r"(?:\$ *)?(?:(?P<ollama>ollama +(?:run|pull)(?: +--\S+)*)|(?:hf|huggingface-cli) +download"
    r"|(?:llama-\w+(?: .*?)? +)?(?:-hfr?|--hf-repo|-m|--model)) +(?P<name>\S+)"
    r"(?: +(?:-hff +|--hf-file +)?(?P<file>[^\s-]\S*\.gguf))?(?: .*)?"
)
_ON_HUB = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)/?(?::(?P<tag>[\w.-]+))?", re.ASCII)
_OLLAMA_NAME = re.compile(r"\w[\w.-]+:[\w.-]+", re.ASCII)
_OLLAMA_PAGE = re.compile(r"(?:https?://)?(?:registry\.)?ollama\.(?:com|ai)/(?:library/)?(\S+?)/?")


def canonical(text: str) -> str:
    """What is spelt in no other program's way comes back as it is."""
    name = text.strip().strip("\"'")
    if local_path(name):
        return name
    if command := _COMMAND.fullmatch(name):
        name = "/".join(filter(None, command.group("name", "file")))
        if command["ollama"] and not _hub_path(name):
            return OLLAMA + name
    if page := _OLLAMA_PAGE.fullmatch(name):
        return OLLAMA + page[1]
    if (path := _hub_path(name)) is not None:
        return _from_address(name, path)
    if not name.startswith(OLLAMA) and ollama.file_of(name):
        return OLLAMA + name
    if found := _ON_HUB.fullmatch(name):
        return found["repo"] + _tag(found["tag"])
    return name


def is_ollama_name(text: str) -> bool:
    """Such as `llama3.2:3b`, which could also be an engine and a source."""
    return bool(_OLLAMA_NAME.fullmatch(text))


def _hub_path(name: str) -> str | None:
    """The rest of an address on the hub, or on the mirror in use."""
    hosts = "|".join(map(re.escape, (*_HUB_HOSTS, urlsplit(constants.ENDPOINT).netloc)))
    found = re.fullmatch(
        rf"(?:(?:https?://)?(?:www\.)?(?:{hosts})/|hf://)(.*)", name, re.IGNORECASE
    )
    return found and found[1]


def _from_address(address: str, path: str) -> str:
    path, _, fragment = path.partition("#")
    path, _, query = path.partition("?")
    steps = [unquote(step) for step in path.split("/") if step]
    if steps[:1] in (["datasets"], ["spaces"], ["collections"]) or not steps:
        raise SettingsError(f"{address} is not a model's page. Paste the address of one.")
    repo, colon, tag = "/".join(steps[:2]).partition(":")
    file = "/".join(steps[4:]) if steps[2:3] in (["blob"], ["resolve"]) else "/".join(steps[2:])
    if shown := re.search(r"show_file_info=([^&]+)", query):
        file = unquote(shown[1])
    if file.lower().endswith(".gguf"):
        return f"{repo}/{file}"
    # After a page's address, a # is mostly a heading.
    ours = fragment if re.fullmatch(r"(?i)(ud-)?(i?q|b?f|mxfp)\d\w*", fragment) else None
    return repo + _tag(tag if colon else ours)


def _tag(tag: str | None) -> str:
    return f"#{tag.lower()}" if tag and tag != "latest" else ""
