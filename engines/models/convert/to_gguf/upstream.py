"""Running llama.cpp's own converter, for the architectures that ours does not know.

It loads a model's Python code without asking. So unless the owner trusts the model, it is run
offline, on a view of the folder that holds no code and names none.
"""

import json
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokendial.core.errors import EngineUnavailable
from tokendial.engines import llama_source
from tokendial.engines.models.convert.to_gguf.support import ConverterMissing, Unconvertible
from tokendial.engines.models.disk import cannot_write
from tokendial.engines.models.folder import read_json
from tokendial.engines.models.layout import CONFIG, TOOL_TEMPLATE
from tokendial.engines.process.child import Child
from tokendial.engines.progress import Progress, Report

MAIN = Path(__file__).with_name("upstream_main.py")
DATA = (".json", ".jinja", ".model", ".tiktoken", ".txt", ".safetensors", ".bin")
_VOCABULARIES = ("tokenizer.json", "vocab.json")
_NOT_GENERATIVE = re.compile(r"Bert|MaskedLM|Classification|QuestionAnswering|RewardModel")
_WRITING = re.compile(r"Writing: +(\d+)%")
_FAILURE = re.compile(r"([\w.]*(?:Error|Exception))(?:$|: (.+))|ERROR:[\w-]+:(.+)")


def require_known(config: Mapping[str, Any], report: Report) -> Path:
    """The converter's folder. Raises `Unconvertible` unless it lists the model's class."""
    text = config.get("text_config")
    parts = (config, text if isinstance(text, dict) else {})
    classes = [str(name) for part in parts for name in part.get("architectures") or ()]
    kind = config.get("model_type", "not named")
    unknown = Unconvertible(f"llama.cpp's converter does not know its architecture, {kind}")
    if not classes or config.get("is_encoder_decoder") or _NOT_GENERATIVE.search(classes[0]):
        raise unknown
    try:
        package = llama_source.fetch(report)
    except EngineUnavailable as error:
        raise ConverterMissing(f"{kind} needs llama.cpp's own converter, and {error}") from None
    listed = (package / "conversion" / "__init__.py").read_text("utf-8")
    if not any(f'"{name}"' in listed for name in classes):
        raise unknown
    return package


def convert(
    folder: Path,
    path: Path,
    kind: str,
    notes: Mapping[str, str],
    trusted: bool,
    report: Report,
    *flags: str,
) -> None:
    """`notes` go into the file's header. Other files may be left beside it."""
    package = require_known(read_json(folder / CONFIG), report)
    view = _view(folder, path.with_name("view"), trusted)
    nowhere = str(path.with_name("empty"))
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": nowhere, "HF_MODULES_CACHE": nowhere}
    arguments = [str(view), "--outfile", str(path), "--outtype", kind, *flags]
    lines: list[str] = []
    child = Child(
        [sys.executable, "-P", str(MAIN), str(package), json.dumps(notes), *arguments],
        environment={} if trusted else offline,
        on_line=lines.append,
    )
    try:
        while not child.has_ended(within=0.25):
            written = _WRITING.match(lines[-1]) if lines else None
            report(Progress("Converting", int(written[1]) / 100 if written else None))
    finally:
        child.stop()
    if child.status != 0:
        raise _failure(lines, view, path)


def _view(folder: Path, view: Path, trusted: bool) -> Path:
    for file in [*folder.iterdir(), folder / TOOL_TEMPLATE]:
        if not (file.is_file() and (trusted or file.suffix in DATA)):
            continue
        seen = view / file.relative_to(folder)
        seen.parent.mkdir(parents=True, exist_ok=True)
        if file.suffix == ".json" and file.name not in _VOCABULARIES:
            _copy_settings(file, seen, trusted)
        else:
            _link(file.resolve(), seen)
    return view


def _copy_settings(file: Path, copy: Path, trusted: bool) -> None:
    def without_code(table: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in table.items() if trusted or key != "auto_map"}

    try:
        settings = json.loads(file.read_text("utf-8-sig"), object_hook=without_code)
    except (ValueError, RecursionError):
        return  # if the converter needs it, it says so
    if file.name == "generation_config.json" and settings.get("do_sample") is False:
        settings["temperature"] = 0.0
    copy.write_text(json.dumps(settings), "ascii")


def _link(file: Path, link: Path) -> None:
    try:
        link.symlink_to(file)
    except OSError:  # on Windows that needs a privilege
        shutil.copyfile(file, link)


def _failure(lines: list[str], view: Path, path: Path) -> Exception:
    said = [found[2] or found[3] or found[1] for found in map(_FAILURE.match, lines) if found]
    if not said:  # it was killed, perhaps for lack of memory, and may do better next time
        return ConverterMissing(f"llama.cpp's converter ended early ({''.join(lines[-1:])[:-1]})")
    if "No space left" in said[-1] or "requested and" in said[-1]:
        return cannot_write(path.parent, OSError(), "--data-dir")
    if said[-1] == "AssertionError":  # only the line that failed says anything
        said += [line.strip() for line in lines if line.strip().startswith("assert")][-1:]
    reason = said[-1].replace(f"{view}", "").rstrip(".")[:200]
    return Unconvertible(f"llama.cpp's converter failed ({reason})")
