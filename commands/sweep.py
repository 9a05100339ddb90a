"""`tokendial sweep`: the Lab's sweep, in a terminal."""

import argparse
import asyncio
import contextlib
import json
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tokendial.commands.progress import terminal_progress
from tokendial.core.dials import Sampling
from tokendial.core.errors import GenerationError, InvalidRequest, SettingsError, TokendialError
from tokendial.core.events import Finish
from tokendial.core.unicode import well_formed
from tokendial.engines.batch import Batch
from tokendial.engines.catalog import Catalog
from tokendial.engines.progress import Progress, Report
from tokendial.lab import export, prompts
from tokendial.lab.presets.library import BUILT_IN
from tokendial.lab.sweep import RECIPES, Axis, Sweep
from tokendial.settings import Parser, Settings, parse_with_settings

ABOUT = """\
Run prompts across values of one or two dials, and compare the replies.

  tokendial sweep --vary temperature=0,0.7,1.4 --seeds 3 --prompt "Name a colour."
  tokendial sweep --recipe repeats --prompts prompts.txt --out results.csv

It takes the app's flags too, such as --model and --threads.\
"""
SHOWN_REPLIES = 32


def main(argv: Sequence[str]) -> int:
    arguments, settings = parse_with_settings(_parser(), argv)
    axes, dials = _axes(arguments), _dials(arguments, settings)
    texts = [text for text in arguments.prompt if text.strip()]
    texts += [text for path in arguments.prompts for text in _read(path)]
    for path in arguments.out:
        _check_output(path)

    def plan(defaults: Sampling) -> Sweep:
        return Sweep(
            axes,
            texts,
            dials.over(defaults),
            seeds=arguments.seeds,
            system=arguments.system,
            limit=settings.sweep_limit(shared=False),
        )

    plan(Sampling())  # a mistake should not have to wait for the model
    interrupted = False
    with contextlib.closing(Catalog(settings)) as catalog, terminal_progress() as report:
        sweep = plan(catalog.load(None, report).info.defaults)
        try:
            asyncio.run(_run(sweep, catalog, report))
        except KeyboardInterrupt:  # what has finished is still worth showing and saving
            interrupted = True
    if not any(run.whole for run in sweep.runs) and not interrupted:
        raise GenerationError(sweep.runs[0].error)
    _show(sweep, Console(highlight=False))
    for path in arguments.out:
        _write(path, sweep, catalog.default)
    errors = [run.error for run in sweep.runs if run.error]
    if errors:
        print(f"{len(errors)} of {len(sweep.runs)} replies failed: {errors[0]}", file=sys.stderr)
    return 130 if interrupted else int(bool(errors))


def _parser() -> Parser:
    parser = Parser("tokendial sweep", ABOUT)

    def repeatable(flag: str, metavar: str, help: str, kind: type = str) -> None:
        parser.add_argument(
            flag, action="append", default=[], type=kind, metavar=metavar, help=help
        )

    repeatable("--vary", "DIAL=A,B", "A dial and its values. Give it once or twice.")
    parser.add_argument("--recipe", choices=RECIPES, help="A ready-made choice of dials to vary.")
    repeatable("--prompt", "TEXT", "A prompt. Repeatable.")
    repeatable("--prompts", "FILE", "Prompts, one a line, or as .csv, .tsv, .json or .jsonl.", Path)
    parser.add_argument("--system", default="", metavar="TEXT", help="A system prompt.")
    parser.add_argument("--seeds", type=int, default=1, metavar="N", help="Seeds to try. [1]")
    parser.add_argument("--preset", metavar="NAME", help="A preset for the dials that stay put.")
    repeatable("--set", "DIAL=VALUE", "A dial that stays put, such as max_tokens=64. Repeatable.")
    repeatable("--out", "FILE", "Write every reply to a .csv or .json file. Repeatable.", Path)
    return parser


def _axes(arguments: argparse.Namespace) -> list[Axis]:
    varied = {**RECIPES.get(arguments.recipe, {}), **_pairs(arguments.vary, "--vary")}
    if not varied:
        raise SettingsError("Say what to sweep: --vary temperature=0,0.7,1.4 or --recipe repeats.")
    return [Axis.parse(dial, values) for dial, values in varied.items()]


def _dials(arguments: argparse.Namespace, settings: Settings) -> Sampling:
    presets = {**BUILT_IN, **settings.presets}
    preset = Sampling()
    if arguments.preset:
        named = [d for name, d in presets.items() if name.lower() == arguments.preset.lower()]
        if not named:
            choices = ", ".join(presets)
            raise SettingsError(f"There is no preset {arguments.preset!r}. Choose from {choices}.")
        preset = named[-1]
    values = {name: _value(text) for name, text in _pairs(arguments.set, "--set").items()}
    return Sampling.parse(values).over(preset)


def _pairs(texts: Sequence[str], flag: str) -> dict[str, str]:
    pairs = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise SettingsError(f"{flag} takes a dial and a value, as in {flag} top_p=0.9.")
        name = name.strip().lower().replace("-", "_")
        if name in pairs:
            raise SettingsError(f"{flag} names {name} twice. Name each dial once.")
        pairs[name] = value
    return pairs


def _value(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _read(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            return prompts.read_prompts(file.read(prompts.MAX_BYTES + 1), path.name)
    except OSError as error:
        raise InvalidRequest(f"Cannot read {path}: {error.strerror}.") from None


def _check_output(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".json"):
        raise SettingsError(f"--out writes a .csv or a .json file, not {path.name}.")
    if not path.parent.is_dir():
        raise SettingsError(f"Cannot write {path}: there is no folder {path.parent}.")


def _write(path: Path, sweep: Sweep, model: str) -> None:
    text = export.to_csv(sweep) if path.suffix.lower() == ".csv" else export.to_json(sweep, model)
    try:
        path.write_bytes(well_formed(text).encode())
    except OSError as error:
        raise TokendialError(f"Cannot write {path}: {error.strerror}.") from None


async def _run(sweep: Sweep, catalog: Catalog, report: Report) -> None:
    info = catalog.load().info
    requests = sweep.requests(logprobs="logprobs" in info.features, seeded="seed" in info.dials)
    batch = Batch(catalog, ((catalog.default, request) for request in requests))
    ended = 0
    async with contextlib.aclosing(batch.news()) as updates:
        async for news in updates:
            for index, event in news:
                sweep.runs[index].add(event)
                ended += isinstance(event, Finish | TokendialError)
            report(Progress(f"Sweeping {len(sweep.runs)} replies", ended / len(sweep.runs)))


def _show(sweep: Sweep, console: Console) -> None:
    if len(sweep.prompts) == 1 and len(sweep.runs) <= SHOWN_REPLIES:
        for index in sorted(range(len(sweep.runs)), key=lambda at: sweep.runs[at].setting):
            _show_reply(sweep, index, console)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1))
    for title in ("setting", "looped", "cut off", "length", "logprob", "repeats", "variety"):
        table.add_column(title, justify="left" if title == "setting" else "right")
    for at, setting in enumerate(sweep.settings):
        summary = sweep.summary(at)
        table.add_row(
            _words(setting) + " *" * (at == sweep.baseline),
            f"{summary.looped}/{summary.replies}",
            f"{summary.hit_limit}/{summary.replies}",
            _figure(summary.length, ".0f"),
            _figure(summary.logprob, ".2f"),
            _figure(summary.repetition, ".0%"),
            _figure(summary.variety, ".0%"),
        )
    console.print(table)
    console.print("* is the baseline.")
    if (cure := sweep.cure()) is not None:
        console.print(f"Fewest loops, and closest to the model: {_words(sweep.settings[cure])}")


def _show_reply(sweep: Sweep, index: int, console: Console) -> None:
    run, leaves = sweep.runs[index], sweep.leaves(index)
    title = _words({**sweep.settings[run.setting], "seed": sweep.seeds[run.seed]})
    note = (
        "same as the baseline" if leaves is None else f"leaves the baseline at token {leaves + 1}"
    )
    if run.whole:
        note = "baseline" if run.setting == sweep.baseline else note
        console.print(Text.assemble((title, "bold"), (f"  ({note})", "dim")))
        shared, own = run.tokens[: leaves or 0], run.tokens[leaves or 0 :]
        console.print(Text.assemble((_printable(shared), "dim"), _printable(own), "\n"))


def _printable(tokens: Sequence[str]) -> str:
    """A model's text must not be able to send escape codes to the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", "".join(tokens))


def _words(setting: Mapping[str, float]) -> str:
    return " ".join(f"{name}={value:.15g}" for name, value in setting.items())


def _figure(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)
