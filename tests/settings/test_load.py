import os
from pathlib import Path

import pytest
from pydantic import ValidationError

from tokendial.core.errors import SettingsError
from tokendial.settings import Parser, Settings, load_settings, parse_with_settings


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("TOKENDIAL_")]:
        monkeypatch.delenv(name)
    return tmp_path


def configure(text):
    Path("tokendial.toml").write_text(text, "utf-8")


def complaint(*argv):
    with pytest.raises(SettingsError) as raised:
        load_settings(argv)
    return str(raised.value)


def test_a_flag_beats_a_variable_which_beats_the_file(monkeypatch):
    configure("port = 1\ncontext = 100\nparallel = 1")
    monkeypatch.setenv("TOKENDIAL_PORT", "2")
    monkeypatch.setenv("TOKENDIAL_CONTEXT", "200")
    settings = load_settings(["--port", "3"])
    assert (settings.port, settings.context, settings.parallel) == (3, 200, 1)


def test_a_keyword_beats_a_variable_which_beats_the_named_file(monkeypatch):
    configure("port = 1\ncontext = 100\nparallel = 1")
    monkeypatch.setenv("TOKENDIAL_PORT", "2")
    monkeypatch.setenv("TOKENDIAL_CONTEXT", "200")
    settings = Settings(config="tokendial.toml", port=3)
    assert (settings.port, settings.context, settings.parallel) == (3, 200, 1)


def test_python_reads_only_a_file_that_is_named(monkeypatch):
    configure("port = 1")
    assert Settings().port == 7860
    monkeypatch.setenv("TOKENDIAL_CONFIG", "tokendial.toml")
    assert Settings().port == 1


def test_a_given_table_replaces_the_files():
    configure("[presets.cold]\ntemperature = 0")
    settings = Settings(config="tokendial.toml", presets={"hot": {"temperature": 2}})
    assert list(settings.presets) == ["hot"]


def test_in_python_a_wrong_file_is_a_settings_error_and_a_wrong_keyword_is_pydantics():
    with pytest.raises(SettingsError, match=r"Cannot read the settings in absent\.toml"):
        Settings(config="absent.toml")
    configure('port = 1\nusers = ["hunter2"]')
    with pytest.raises(SettingsError, match=r"tokendial\.toml, line 2, users") as raised:
        Settings(config="tokendial.toml", bad=1)
    assert "hunter2" not in str(raised.value)
    configure("port = 1")
    for keywords in ({"bad": 1}, {"config": 3}, {"config": "tokendial.toml", "port": "x"}):
        with pytest.raises(ValidationError):
            Settings(**keywords)


def test_a_value_with_commas_or_quotes_stays_whole():
    settings = load_settings(["--examples", 'Say "hi, you', "--users", "ada:pass,word"])
    assert settings.examples == ['Say "hi, you']
    assert [user.get_secret_value() for user in settings.users] == ["ada:pass,word"]


def test_help_never_breaks_a_flag_across_lines(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    parser = Parser("tokendial demo")
    parser.add_argument("--x", help="Much like --trust-remote-code. " * 9)
    assert parser.format_help().count("--trust-remote-code") == 9


def test_a_file_in_a_legacy_encoding_says_which_was_assumed(caplog):
    Path("tokendial.toml").write_text('title = "Café Müller"', "cp1252")
    assert load_settings().title == "Café Müller"
    assert "tokendial.toml was read as Windows-1252." in caplog.text


def test_only_what_was_given_counts_as_asked_for(monkeypatch):
    monkeypatch.setenv("TOKENDIAL_WS_PORT", "off")
    monkeypatch.setenv("TOKENDIAL_CONTEXT", "")
    assert load_settings(["--api-port", "8888"]).model_fields_set == {"api_port", "ws_port"}


def test_repeated_flags_make_a_list_that_replaces_the_files():
    configure('model = "a/b"')
    assert load_settings().model == ["a/b"]
    assert load_settings(["--model", "c/d", "--model=e/f"]).model == ["c/d", "e/f"]


@pytest.mark.parametrize(
    ("value", "models"),
    [("a/b", ["a/b"]), ('["a/b", "c/d"]', ["a/b", "c/d"]), ("a/b\r\n\r\nc/d\n", ["a/b", "c/d"])],
)
def test_a_list_in_a_variable_is_json_or_lines(monkeypatch, value, models):
    monkeypatch.setenv("TOKENDIAL_MODEL", value)
    assert load_settings().model == Settings().model == models


def test_a_table_is_json_outside_the_file(monkeypatch):
    configure('[[personas]]\nname = "Ada"\nprompt = "Count."')
    from_file = load_settings().personas
    Path("tokendial.toml").unlink()
    assert (
        load_settings(["--personas", '{"name": "Ada", "prompt": "Count."}']).personas == from_file
    )
    monkeypatch.setenv("TOKENDIAL_PERSONAS", '[{"name": "Ada", "prompt": "Count."}]')
    assert load_settings().personas == from_file
    assert [persona.name for persona in from_file] == ["Ada"]


def test_a_switch_can_be_turned_either_way():
    configure("speculate = false\nshare = true")
    settings = load_settings(["--speculate", "--no-share", "--no-browser"])
    assert (settings.speculate, settings.share, settings.no_browser) == (True, False, True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, newline):
    text = '\n\nAPI-Port = 9000\n\ntcp_persona = """\n你好\nwörld"""\n'
    Path("tokendial.toml").write_text(text, encoding, newline=newline)
    settings = load_settings()
    assert (settings.api_port, settings.tcp_persona) == (9000, "你好\nwörld")


def test_a_setting_copied_from_a_web_page_keeps_only_its_own_no_break_spaces():
    configure('\xa0title\xa0=\xa0"10\xa0km"')
    assert load_settings().title == "10\xa0km"


def test_paths_start_from_the_files_folder(folder):
    demo = folder / "demo"
    (demo / "weights").mkdir(parents=True)
    (demo / "chat.jinja").touch()
    (demo / "my.toml").write_text(
        'data_dir = "data"\nprompt_format = "chat.jinja"\n'
        'model = ["llama.cpp:weights#f16", "a/b"]\ntrust_remote_code = "weights"'
    )
    settings = load_settings(["--config", str(demo / "my.toml")])
    assert settings.data_dir == demo / "data"
    assert settings.prompt_format == str(demo / "chat.jinja")
    assert settings.model == [f"llama.cpp:{demo / 'weights'}#f16", "a/b"]
    assert settings.trust_remote_code == [str(demo / "weights")]


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--api-prot", "1"], "There is no flag --api-prot. Did you mean --api-port?"),
        (["--model", "a/b", "c/d"], "'c/d' follows no flag. A flag takes one value; repeat it."),
        (["--port"], "Argument --port: expected one argument."),
        (["--port", "x"], "--port: should be a valid integer, not 'x'."),
        (["--parallel", "0"], "--parallel: should be greater than or equal to 1, not '0'."),
        (["--ws-port", "of"], "--ws-port: a port is a number up to 65535, or off, not 'of'."),
        (["--engine", "llamacpp"], "not 'llamacpp'. Did you mean llama.cpp?"),
        (["--dtype", "bfloat"], "not 'bfloat'. Did you mean bfloat16?"),
        (["--config", "absent.toml"], "Cannot read the settings in absent.toml: No such file"),
    ],
)
def test_a_wrong_flag_is_named(argv, message):
    assert message in complaint(*argv)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "# api_prot = 1\napi_prot = 1",
            "tokendial.toml, line 2, api_prot: there is no such key. Did you mean api_port?",
        ),
        ("api_port = 1\n\nport = -1", "tokendial.toml, line 3, port: should be greater than"),
        ('model = ["a/b", 3]', "line 1, model[2]: should be a valid string, not 3."),
        (
            '[[personas]]\nname = "A"\nprompt = "a"\n[[personas]]\nname = "B"\npromt = "b"',
            "line 6, personas[2].promt: there is no such key. Did you mean prompt?",
        ),
        ('[[personas]]\nname = "A"', "line 1, personas[1].prompt: this key is needed."),
        ('tabs = ["chat", "labs"]', "'lab' or 'api', not 'labs'. Did you mean lab?"),
        ("host = localhost", "tokendial.toml is not valid TOML: Invalid value (at line 1,"),
        ("api_port = 1\napi-port = 2", "tokendial.toml sets api_port twice."),
        ('port = 1\n_env_file = "x"', "line 2, -env_file: there is no such key."),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("#" * 2**21, "is over 1 MB", id="large"),
    ],
)
def test_a_wrong_key_is_named_with_its_line(text, message):
    configure(text)
    assert message in complaint()


def test_a_wrong_variable_is_named_but_a_platforms_own_passes(monkeypatch):
    monkeypatch.setenv("TOKENDIAL_SERVICE_HOST", "x")
    monkeypatch.setenv("TOKENDIAL_WHEELS_LLAMA", "off")
    monkeypatch.setenv("TOKENDIAL_THREADS", "many")
    assert complaint() == "TOKENDIAL_THREADS: should be a valid integer, not 'many'."
    monkeypatch.setenv("TOKENDIAL_API_KYE", "secret")
    assert complaint().endswith("there is no such setting. Did you mean TOKENDIAL_API_KEY?")


def test_an_empty_key_does_not_open_the_app(monkeypatch):
    monkeypatch.setenv("TOKENDIAL_API_KEY", "")
    assert complaint().startswith("TOKENDIAL_API_KEY: a key is one or more")


@pytest.mark.parametrize(
    "argv", [["--users", "hunter2"], ["--api-key", "hunter2é"], ["--api-kye=hunter2"]]
)
def test_a_complaint_never_repeats_a_secret(argv):
    assert "hunter2" not in complaint(*argv)


def test_a_command_gets_its_own_arguments_apart_from_the_settings():
    parser = Parser("tokendial demo")
    parser.add_argument("folder")
    arguments, settings = parse_with_settings(parser, ["--port", "1", "here"])
    assert (vars(arguments), settings.port) == ({"folder": "here"}, 1)
