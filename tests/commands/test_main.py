import sys

import pytest

from tests.support import venvs
from tokendial.commands import SUBCOMMANDS, main
from tokendial.commands.progress import terminal_progress
from tokendial.engines import Progress
from tokendial.settings import Settings


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["docter"], "There is no command 'docter'. Did you mean doctor?"),
        (["org/name"], "There is no command 'org/name'. For a model, write --model org/name."),
        (["--prot=1"], "There is no flag --prot. Did you mean --port? See `tokendial --help`."),
        (["space"], "The following arguments are required: DIR. See `tokendial space --help`."),
    ],
)
def test_a_mistake_is_one_line_and_status_2(capsys, argv, message):
    assert main(argv) == 2
    assert capsys.readouterr() == ("", f"tokendial: {message}\n")


@pytest.mark.parametrize("command", SUBCOMMANDS)
def test_each_command_has_help(capsys, command):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert capsys.readouterr().out.startswith(f"usage: tokendial {command}")


def test_help_lists_every_setting_and_imports_no_heavy_library():
    output = venvs.run(sys.executable, "-X", "importtime", "-m", "tokendial.commands", "--help")
    assert [n for n in Settings.model_fields if f"  --{n.replace('_', '-')}" not in output] == []
    imported = {line.rpartition("|")[2].strip() for line in output.splitlines()}
    assert "pydantic" in imported
    assert not imported & {"gradio", "fastapi", "torch", "transformers", "llama_cpp"}


def test_progress_in_a_log_is_a_line_for_each_tenth(capsys):
    with terminal_progress() as report:
        report(Progress("Contacting [the] hub"))
        for thousandth in range(251):
            report(Progress("Downloading", thousandth / 1000))
    assert capsys.readouterr().err.splitlines() == [
        "Contacting [the] hub",
        "Downloading 0%",
        "Downloading 10%",
        "Downloading 20%",
    ]
