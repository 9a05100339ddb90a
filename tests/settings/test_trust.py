"""A `tokendial.toml` that was only found runs no code until the user agrees."""

import io

import pytest

from tokendial.app import App
from tokendial.settings import load_settings, trust

FILE = """
tool = "tools.py:add"
own_tab = "tabs.py:build"
[mcp.near]
command = "server"
env = { KEY = "secret" }
[mcp.far]
url = "http://127.0.0.1:1/mcp"
"""


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(trust, "user_config_path", lambda *_, **__: tmp_path / "config")
    (path := tmp_path / "tokendial.toml").write_text(FILE, "utf-8")
    return path


@pytest.fixture
def start(file, monkeypatch):
    def what_would_run(*flags, stdin=None):
        monkeypatch.setattr("sys.stdin", stdin)
        trust.confirm(settings := load_settings(flags))
        running = App(settings).settings
        return [*running.tool, *running.own_tab, *running.mcp]

    return what_would_run


EVERYTHING = ["tools.py:add", "tabs.py:build", "near", "far"]


def test_without_a_yes_only_the_address_is_used(start, caplog):
    for stdin in (None, io.StringIO("y\n"), Terminal("\n"), Terminal("")):
        assert start(stdin=stdin) == ["far"]
    assert "pass --config tokendial.toml" in caplog.text
    assert start("--tool", "mine:add") == ["mine:add", "far"]
    assert start("--config", "tokendial.toml") == EVERYTHING


def test_a_yes_lasts_until_what_would_run_changes(start, file, capsys):
    assert start(stdin=Terminal("y\n")) == EVERYTHING
    asked = capsys.readouterr().out
    assert "KEY=… server" in asked
    assert "secret" not in asked
    file.write_text('title = "Mine"' + FILE, "utf-8")
    assert start() == EVERYTHING
    file.write_text(FILE.replace("secret", "other"), "utf-8")
    assert start() == ["far"]


def test_paths_start_from_the_files_folder(tmp_path):
    (tmp_path / "tools.py").touch()
    example = '[[examples]]\ntext = "What?"\nimages = "cat.png"\n'
    (path := tmp_path / "app.toml").write_text('logo = "logo.png"' + FILE + example, "utf-8")
    settings = load_settings(["--config", str(path)])
    assert settings.tool == [f"{tmp_path / 'tools.py'}:add"]
    assert settings.mcp["near"].cwd == settings.logo.parent == tmp_path
    assert settings.examples[0].images == [tmp_path / "cat.png"]
