"""A settings file guards an app that was started from Python, as it does one from a terminal."""

import pytest
import requests
from fastapi import FastAPI

from tests.test_app import served
from tokendial.app import App, mount
from tokendial.core.errors import SettingsError
from tokendial.settings import Settings


@pytest.fixture
def config(tmp_path, script_kind):
    path = tmp_path / "tokendial.toml"
    path.write_text('model = "script:lines"\ndata_dir = "data"\napi_key = "key"\nusers = "ada:pw"')
    return path


def assert_guarded(url):
    assert requests.get(url + "/v1/models").status_code == 401
    assert requests.get(url + "/config").status_code == 401
    assert requests.get(url + "/v1/models", headers={"Authorization": "Bearer key"}).ok
    with requests.Session() as browser:
        browser.post(url + "/login", data={"username": "ada", "password": "pw"})
        assert browser.get(url + "/config").ok


def test_a_mounted_app_asks_for_the_files_key_and_users(config):
    theirs = FastAPI()
    mount(theirs, config=str(config))
    with served(theirs) as root:
        assert_guarded(root + "/chat")


def test_an_app_asks_for_the_files_key_and_users(config):
    with App(Settings(config=config, port=0, api_port=0, ws_port=0, duplex_port=0)) as app:
        assert_guarded(app.url)


def test_mount_says_where_a_mistake_came_from(config, monkeypatch):
    with pytest.raises(SettingsError, match=r"^port: should be a valid integer"):
        mount(FastAPI(), config=config, port="x")
    monkeypatch.setenv("TOKENDIAL_THREADS", "many")
    with pytest.raises(SettingsError, match=r"^TOKENDIAL_THREADS: should be a valid integer"):
        mount(FastAPI(), config=config)
    config.write_text('title = "Mine"\napi_kye = "key"')
    with pytest.raises(SettingsError, match=r"line 2, api_kye: .* Did you mean api_key\?"):
        mount(FastAPI(), config=config)
