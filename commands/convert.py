"""`tokendial convert`: any model to a GGUF file, or a CPM checkpoint to a model folder."""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tokendial.commands.progress import terminal_progress
from tokendial.core.errors import ModelError
from tokendial.engines.models.convert.cpm.convert import convert_cpm
from tokendial.engines.models.convert.to_gguf.conversion import CONVERSIONS, DEFAULT_CONVERSION
from tokendial.engines.models.disk import cannot_write
from tokendial.engines.models.gguf import save_gguf, split_tag
from tokendial.engines.models.names import canonical
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import Report
from tokendial.settings import Parser

ABOUT = """\
Write a GGUF file of a model, or of a LoRA adapter merged into its base, for use in any program.
Or turn a CPM .ckpt and its vocabs.txt into a folder that the transformers engine runs.
The app itself needs neither: it converts a model when that is first used."""


def main(argv: Sequence[str]) -> None:
    arguments = _parse(argv)
    to_gguf = arguments.output.suffix.lower() == ".gguf"
    with terminal_progress() as report:
        if to_gguf:
            _write_gguf(arguments, report)
        else:
            _convert_checkpoint(arguments, arguments.output, report)
    engine = "llama.cpp" if to_gguf else "transformers"
    print(f'Converted. Run it with: tokendial --model "{engine}:{arguments.output}"')


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = Parser("tokendial convert", ABOUT)
    parser.add_argument(
        "checkpoint", metavar="source", help="a hub model, a model's folder, or a .ckpt file"
    )
    parser.add_argument("output", type=_path, help="the .gguf file, or the folder, to make")
    parser.add_argument(
        *("--quantisation", "--quantization"),
        type=str.lower,
        choices=CONVERSIONS,
        metavar="TYPE",
        help=f"{', '.join(CONVERSIONS)} [{DEFAULT_CONVERSION}]",
    )
    parser.add_argument(
        "--trust-remote-code", action="store_true", help="let the model's own Python code run"
    )
    cpm = parser.add_argument_group("For a CPM checkpoint")
    cpm.add_argument(
        "--vocab", type=_path, metavar="FILE", help="[vocabs.txt beside the checkpoint]"
    )
    cpm.add_argument(
        "--head-size", type=int, default=128, metavar="N", help="size of an attention head [128]"
    )
    cpm.add_argument(
        "--context", type=int, default=4096, metavar="N", help="tokens it was trained for [4096]"
    )
    cpm.add_argument("--no-bos", action="store_true", help="start prompts without <s>")
    arguments = parser.parse(argv)
    if arguments.context < 16:
        parser.error("--context must be at least 16")
    return arguments


def _write_gguf(arguments: argparse.Namespace, report: Report) -> None:
    output: Path = arguments.output
    if output.exists():
        raise ModelError(f"{output} already exists. Name a new file.")
    source, tag = split_tag(canonical(arguments.checkpoint))
    kind = arguments.quantisation or tag or DEFAULT_CONVERSION
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        # Beside the output, where there must be room anyway. A merged adapter is not kept.
        with tempfile.TemporaryDirectory(prefix=".tokendial-", dir=output.parent) as work:
            if _path(source).suffix.lower() == ".ckpt" or _checkpoints_in(_path(source)):
                source = str(Path(work, output.stem))
                _convert_checkpoint(arguments, Path(source), report)
            trusted = [source] * arguments.trust_remote_code
            options = EngineOptions(data_dir=Path(work), trust_remote_code=trusted)
            save_gguf(f"{source}#{kind}", output, options, report)
    except OSError as error:
        raise cannot_write(output.parent, error, "the output") from None


def _convert_checkpoint(arguments: argparse.Namespace, output: Path, report: Report) -> None:
    checkpoint = _find_checkpoint(_path(arguments.checkpoint))
    vocabulary = arguments.vocab or checkpoint.with_name("vocabs.txt")
    if not vocabulary.is_file():
        raise ModelError(f"There is no vocabulary at {vocabulary}. Name it with --vocab.")
    convert_cpm(
        checkpoint,
        vocabulary,
        output,
        head_size=arguments.head_size,
        context=arguments.context,
        add_bos=not arguments.no_bos,
        report=report,
    )


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _checkpoints_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*") if file.suffix.lower() == ".ckpt")


def _find_checkpoint(path: Path) -> Path:
    if path.is_file():
        return path
    found = _checkpoints_in(path)
    if len(found) > 1:
        raise ModelError(f"{path} holds {len(found)} checkpoints. Name one, such as {found[0]}.")
    if not found and (path / "config.json").is_file():
        raise ModelError(f"{path} is a model's folder already. Name a .gguf file as the output.")
    if not found:
        raise ModelError(
            f"There is no .ckpt file at {path}. Check the path, or name a .gguf file as the output."
        )
    return found[0]
