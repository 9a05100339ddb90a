"""Who may see and do what: the owner, a visitor behind a proxy, and users who share a browser."""

import hashlib
import http.client
import json
import re
import sqlite3
import time
from contextlib import closing
from datetime import datetime
from urllib.parse import urlsplit

import pytest
import requests
from fastapi import FastAPI
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from tests.support.app import running
from tests.support.browser import PHONE, ChatPage
from tests.support.page_client import PageClient, Refused
from tests.ui import parrot
from tokendial.app import mount
from tokendial.storage.conversations.store import Store

MODEL = {"model": ["parrot:grey"]}
SITE = "https://chat.example.com"


@pytest.fixture(scope="module", autouse=True)
def _engines():
    with parrot.installed():
        yield


@pytest.fixture(scope="module")
def proxied(data_dir, _engines):
    """As someone starts it who has a proxy in front, and has only made the 403 go away."""
    with running(data_dir, **MODEL, allowed_origins=[SITE]) as app:
        yield app


@pytest.fixture(scope="module")
def with_users(data_dir, _engines):
    with running(data_dir, **MODEL, users=["Ada:pass", "Bob:word"]) as app:
        yield app


def sign_in(page, url, name, password):
    page.goto(url)
    page.get_by_label("Name").press_sequentially(name)
    page.get_by_label("Password").press_sequentially(password)
    page.keyboard.press("Enter")
    return ChatPage(page).ready()


def everything_in(page):
    typed = "[...document.querySelectorAll('textarea, input')].map((box) => box.value).join()"
    stored = "JSON.stringify([localStorage, sessionStorage])"
    return page.content() + page.evaluate(typed) + page.evaluate(stored)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "chat.example.com", "Origin": SITE},
        {"Host": "chat.example.com"},
        {"Origin": SITE},
        {"Host": "192.0.2.7"},
        {"X-Forwarded-For": "127.0.0.1"},
        {"X-Forwarded-Proto": "https"},
        {"Forwarded": "for=192.0.2.7"},
        {"X-Real-IP": "192.0.2.7"},
        {"Via": "1.1 proxy"},
    ],
    ids=lambda headers: " ".join(headers),
)
def test_a_request_through_a_proxy_or_a_public_name_is_never_the_owners(proxied, headers):
    owner, visitor = PageClient(proxied.url), PageClient(proxied.url, headers=headers)
    owner.import_chat("The owner's")
    visitor.import_chat("A visitor's")
    added = owner("add_model", model="parrot:green")
    for name, args in (
        ("chat.adopt", {}),
        ("add_model", {"model": "parrot:blue"}),
        ("remove_model", {"model": added}),
    ):
        with pytest.raises(Refused, match=r"only on the computer|is shared"):
            visitor(name, **args)
    assert (visitor.titles(), visitor("chat.strays")) == (["A visitor's"], 0)
    page = requests.get(proxied.url, headers=headers).text
    assert str(proxied.settings.data_dir) not in page + json.dumps(visitor("whoami"))

    (elsewhere := PageClient(proxied.url))("chat.adopt")
    assert set(elsewhere.titles()) == {"The owner's"}
    assert elsewhere("whoami")["store_path"].startswith(str(proxied.settings.data_dir))


def test_a_proxy_that_adds_no_header_is_known_by_its_http_version(proxied, monkeypatch):
    assert PageClient(proxied.url)("whoami")["local"]
    monkeypatch.setattr(http.client.HTTPConnection, "_http_vsn_str", "HTTP/1.0")
    assert not PageClient(proxied.url)("whoami")["local"]


def test_the_refusal_of_a_public_name_tells_of_trusted_proxies(proxied):
    for headers in ({"Host": "other.example.com"}, {"Origin": "https://other.example.com"}):
        assert "--trusted-proxies" in requests.get(proxied.url, headers=headers).text


def test_the_log_says_when_a_proxy_has_dropped_the_host(proxied, caplog):
    requests.get(f"{proxied.url}/assets/a.js", headers={"Origin": SITE, "Host": SITE[8:]})
    assert "Host header" not in caplog.text
    requests.get(f"{proxied.url}/assets/a.js", headers={"Origin": SITE})
    assert "must pass on the Host header" in caplog.text


def test_a_visitor_behind_a_proxy_is_offered_nothing_of_the_owners(proxied, visit):
    PageClient(proxied.url).import_chat("The owner's")
    chat = visit(proxied.url, extra_http_headers={"X-Forwarded-For": "192.0.2.7"})
    expect(chat.view.locator(".td-kept")).to_have_text(
        "Kept on this server, and shown only to you."
    )
    chat.view.locator(".td-selector").click()
    expect(chat.dialog).to_contain_text("grey")
    expect(chat.dialog.get_by_label("Add a model")).to_have_count(0)


@pytest.mark.parametrize("way", ["host", "share", "mount"])
def test_one_shared_start_deletes_no_local_chat(data_dir, tmp_path, monkeypatch, way):
    month_ago, settings = time.time() - 30 * 86_400, {**MODEL, "data_dir": tmp_path}
    with running(data_dir, **settings) as app, monkeypatch.context() as patch:
        patch.setattr("tokendial.storage.conversations.store.time", Clock(month_ago))
        (owner := PageClient(app.url)).import_chat("A month old")
    if way == "mount":
        mount(site := FastAPI(), **settings)
        with TestClient(site) as client:
            assert client.get("/chat/config").is_success
    else:
        shared = {"host": "0.0.0.0"} if way == "host" else {"share": True}
        with running(data_dir, **settings, **shared) as app:
            visitor = PageClient(f"http://127.0.0.1:{urlsplit(app.url).port}")
            assert (visitor.titles(), visitor("chat.strays")) == ([], 0)
    with closing(Store(tmp_path / "conversations.sqlite")) as store:
        digest = hashlib.sha256(owner.secret.encode()).hexdigest()[:32]
        assert [found.title for found in store.search(f"browser:{digest}")] == ["A month old"]


class Clock:
    def __init__(self, now):
        self.time = lambda: now


def test_a_local_app_gives_the_date_of_a_chat_that_will_expire(proxied, visit):
    chat = visit(proxied.url)
    owner = PageClient(
        proxied.url, json.loads(chat.page.evaluate("localStorage['tokendial.visitor']"))
    )
    owner.import_chat("Kept")
    expiring = owner.import_chat("Begun while shared")
    with closing(sqlite3.connect(proxied.settings.data_dir / "conversations.sqlite")) as db, db:
        noon = datetime(2099, 3, 4, 12).timestamp()
        db.execute("UPDATE conversations SET expires = ? WHERE id = ?", [noon, expiring])
    chat.reload()
    expect(chat.view.locator(".td-expiry:visible")).to_have_text(
        re.compile("deleted on Mar 4, 2099")
    )
    for found in owner("chat.search"):
        owner("chat.delete", conversation=found["id"], updated=found["updated"])


def test_a_shared_app_refuses_imports_past_its_quota(start_app):
    visitor = PageClient(start_app(**MODEL, trusted_proxies=["127.0.0.1"]).url)
    visitor.import_chat("First", system="x" * 7_500_000)
    with pytest.raises(Refused, match="10 MB"):
        visitor.import_chat("Second", system="x" * 7_500_000)
    assert visitor.titles() == ["First"]


def test_a_user_keeps_their_chats_when_the_list_changes_their_letter_case(data_dir, tmp_path):
    with running(data_dir, **MODEL, data_dir=tmp_path, users=["Émile:pass"]) as app:
        PageClient(app.url, auth=("émile".encode(), "pass")).import_chat("Mine")
    with running(data_dir, **MODEL, data_dir=tmp_path, users=["éMILE:pass"]) as app:
        assert PageClient(app.url, auth=("émile".encode(), "pass")).titles() == ["Mine"]


def test_the_next_user_of_a_browser_finds_nothing_of_the_last(with_users, new_page):
    ada = sign_in(new_page(), with_users.url, "ada", "pass")
    expect(ada.view.locator(".td-masthead")).to_contain_text("Signed in as Ada")
    ada.box.press_sequentially("secret sent")
    ada.reply_to(lambda: ada.box.press("Enter"))
    ada.box.press_sequentially("secret unsent")
    ada.system.press_sequentially("secret unsent prompt")
    ada.reload()
    expect(ada.box).to_have_value("secret unsent")

    ada.page.context.clear_cookies()  # her session ends
    bob = sign_in(ada.page.context.new_page(), with_users.url, "bob", "word")
    expect(bob.view.locator(".td-masthead")).to_contain_text("Signed in as Bob")
    expect(ada.view.get_by_role("alert")).to_contain_text("signed out")
    for page in (ada.page, bob.page):
        assert "secret sent" not in everything_in(page)
        assert "secret unsent" not in everything_in(page)

    ada.button("Continue").click()
    expect(ada.ready().view.locator(".td-masthead")).to_contain_text("Signed in as Bob")
    bob.view.get_by_role("link", name="Sign out").click()
    expect(bob.view.get_by_label("Password")).to_be_visible()
    expect(ada.view.get_by_role("alert")).to_contain_text("signed out")


def test_a_tab_that_missed_the_change_of_user_sends_nothing_as_the_new_one(with_users, new_page):
    ada = sign_in(new_page(), with_users.url, "ada", "pass")
    ada.box.press_sequentially("for my eyes")
    form = {"username": "bob", "password": "word"}
    assert ada.page.request.post(f"{with_users.url}/login", form=form).ok
    ada.box.press("Enter")
    expect(ada.view.locator(".td-signed-out")).to_be_visible()
    assert "for my eyes" not in PageClient(with_users.url, auth=("bob", "word")).titles()


def test_a_tab_whose_session_has_ended_is_cleared_and_its_draft_waits(with_users, new_page):
    ada = sign_in(new_page(), with_users.url, "ada", "pass")
    ada.box.press_sequentially("to be sent later")
    ada.page.request.get(f"{with_users.url}/logout")
    ada.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(ada.view.locator(".td-signed-out")).to_contain_text("signed out")
    assert "connection" not in ada.view.locator("#tokendial").inner_text()
    ada.page.set_viewport_size(PHONE)
    expect(sign_in(ada.page, with_users.url, "ada", "pass").box).to_have_value("to be sent later")
