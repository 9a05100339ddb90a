import pytest

from tests.support.cpm import RESERVED, checkpoint_bytes, cpm_tensors, vocabulary_text
from tests.support.tiny_models import tiny_model
from tokendial.commands import main
from tokendial.engines.models.folder import FolderTokenizer, read_card


@pytest.fixture(autouse=True)
def cpm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "cpm").mkdir()
    model = tiny_model(vocab_size=len(RESERVED) + 1, head_dim=128)
    (folder / "model.CKPT").write_bytes(checkpoint_bytes(cpm_tensors(model)))
    (folder / "vocabs.txt").write_text(vocabulary_text(["hello"]), "utf-8")
    return folder


def test_a_folder_is_converted_and_the_next_step_is_shown(tmp_path, capsys):
    assert main(["convert", "cpm", "out", "--context", "512", "--no-bos"]) == 0
    assert '--model "transformers:out"' in capsys.readouterr().out
    assert read_card(tmp_path / "out").context == 512
    assert not FolderTokenizer(tmp_path / "out").adds_bos


def test_a_truncated_checkpoint_leaves_no_output(cpm, tmp_path, capsys):
    (cpm / "model.CKPT").write_bytes((cpm / "model.CKPT").read_bytes()[:-9])
    assert main(["convert", "cpm", "out"]) == 2
    assert "model.CKPT is truncated" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [cpm]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cpm", "cpm"], "already exists"),
        (["gone", "out"], "no .ckpt file at gone"),
        (["cpm", "out", "--vocab", "gone.txt"], "no vocabulary at gone.txt"),
        (["cpm/vocabs.txt", "out"], "not a CPM checkpoint"),
        (["cpm", "cpm/vocabs.txt/out"], "Cannot write"),
    ],
)
def test_a_wrong_path_gets_one_message_and_harms_nothing(cpm, capsys, arguments, message):
    assert main(["convert", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert {path.name for path in cpm.iterdir()} == {"model.CKPT", "vocabs.txt"}
