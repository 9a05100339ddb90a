"""`tokendial convert`: a CPM checkpoint to a model folder."""

from collections.abc import Sequence
from pathlib import Path

from tokendial.commands.progress import terminal_progress
from tokendial.core.errors import ModelError
from tokendial.engines.models.convert.cpm.convert import convert_cpm
from tokendial.settings import Parser


def main(argv: Sequence[str]) -> None:
    parser = Parser(
        "tokendial convert",
        "Turn a CPM .ckpt and its vocabs.txt into a folder that the transformers engine runs.\n"
        "Other models need no command: they are converted when they are first used.",
    )
    parser.add_argument("checkpoint", type=_path, help="the .ckpt file, or the folder it is in")
    parser.add_argument("output", type=_path, help="the folder to make")
    parser.add_argument(
        "--vocab", type=_path, metavar="FILE", help="[vocabs.txt beside the checkpoint]"
    )
    parser.add_argument(
        "--head-size", type=int, default=128, metavar="N", help="size of an attention head [128]"
    )
    parser.add_argument(
        "--context", type=int, default=4096, metavar="N", help="tokens it was trained for [4096]"
    )
    parser.add_argument("--no-bos", action="store_true", help="start prompts without <s>")
    arguments = parser.parse(argv)
    if arguments.context < 16:
        parser.error("--context must be at least 16")

    checkpoint = _find_checkpoint(arguments.checkpoint)
    vocabulary = arguments.vocab or checkpoint.with_name("vocabs.txt")
    if not vocabulary.is_file():
        raise ModelError(f"There is no vocabulary at {vocabulary}. Name it with --vocab.")
    with terminal_progress() as report:
        convert_cpm(
            checkpoint,
            vocabulary,
            arguments.output,
            head_size=arguments.head_size,
            context=arguments.context,
            add_bos=not arguments.no_bos,
            report=report,
        )
    print(f'Converted. Run it with: tokendial --model "transformers:{arguments.output}"')


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _find_checkpoint(path: Path) -> Path:
    if path.is_file():
        return path
    found = sorted(file for file in path.glob("*") if file.suffix.lower() == ".ckpt")
    if len(found) > 1:
        raise ModelError(f"{path} holds {len(found)} checkpoints. Name one, such as {found[0]}.")
    if not found:
        raise ModelError(f"There is no .ckpt file at {path}. Check the path.")
    return found[0]
