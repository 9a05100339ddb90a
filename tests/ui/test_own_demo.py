"""A demo goes by its own name: in a link's preview, at sign-in and on a phone."""

import re
from html import unescape

import pytest
import requests
from playwright.sync_api import expect

from tests.support.app import running
from tests.support.browser import PHONE, ChatPage, type_into
from tests.ui import parrot
from tokendial.servers.middleware.accounts import ATTEMPTS

TITLE = 'Ask the "Harbour" <Master> & Co'
DESCRIPTION = "# Ahoy\n\nAsk about **tides**\nand [moorings](https://example.com) > `1`."
ADA = ("ada", "secret")


@pytest.fixture(scope="module")
def demo(data_dir):
    settings = {"title": TITLE, "description": DESCRIPTION, "users": [":".join(ADA)]}
    with parrot.installed(), running(data_dir, model=["parrot:grey"], **settings) as app:
        yield app


def previewed(html):
    tags = re.findall(r'<meta\s+\w+="((?:og:|twitter:|description)\w*)"\s+content="([^"]*)"', html)
    return sorted((name, unescape(content)) for name, content in tags)


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_a_link_previews_as_the_demo_and_not_as_gradio(demo, encoding):
    html = requests.get(demo.url, auth=ADA, headers={"Accept-Encoding": encoding}).text
    summary = "Ahoy Ask about tides and moorings > 1."
    assert previewed(html) == [
        ("description", summary),
        ("og:description", summary),
        ("og:title", TITLE),
        ("og:type", "website"),
        ("twitter:card", "summary"),
        ("twitter:description", summary),
        ("twitter:title", TITLE),
    ]
    assert unescape(re.search("<title>([^<]*)<", html)[1]) == TITLE
    assert html.rstrip().endswith("</html>")


@pytest.mark.parametrize("languages", ["", "fr,zh;q=0.5", "../static/signin"])
def test_the_sign_in_page_is_otherwise_english_and_keeps_the_description_back(demo, languages):
    html = requests.get(
        demo.url, headers={"Accept": "text/html", "Accept-Language": languages}
    ).text
    assert '<html lang="en">' in html and ">Sign in<" in html
    assert ("og:title", TITLE) in previewed(html)
    assert "tides" not in html


def test_a_chinese_phone_signs_in_and_can_read_the_title_and_a_long_formula(demo, new_page):
    page = new_page(viewport=PHONE, locale="zh-CN")
    page.goto(demo.url)
    expect(page.get_by_role("heading")).to_have_text(TITLE)
    for password in ("wrong", "secret"):
        type_into(page.get_by_label("用户名"), "ada")
        type_into(page.get_by_label("密码"), password)
        page.get_by_role("button", name="登录").click()
        if password == "wrong":
            expect(page.get_by_role("alert")).to_have_text("用户名或密码不正确。")
    chat = ChatPage(page).ready()
    title = page.locator(".td-masthead h1")
    assert title.evaluate(
        "h => h.scrollHeight <= h.clientHeight + 2 && h.scrollWidth <= h.clientWidth"
    )
    place, tab = title.bounding_box(), page.get_by_role("tab").first.bounding_box()
    assert place["x"] + place["width"] <= tab["x"]

    type_into(chat.box, "So $" + "+".join("abcdefghijklmnopqrstuvwxyz") + "$.")
    chat.reply_to(chat.button("发送").click)
    formula = chat.answer.locator("math")
    formula.hover()
    page.mouse.wheel(2000, 0)
    expect(formula.locator("mi").last).to_be_in_viewport()
    assert formula.evaluate("math => math.scrollLeft") > 0


def test_every_refusal_of_a_sign_in_is_in_chinese(start_app):
    with parrot.installed():
        url = start_app(model=["parrot:grey"], api_key="the-key").url
        headers = {"Accept": "text/html", "Accept-Language": "zh-TW,en;q=0.8"}
        alerts = set()
        for password in ["a" * 20_000, *["wrong"] * (ATTEMPTS + 1)]:
            html = requests.post(f"{url}/login", {"password": password}, headers=headers).text
            alerts.add(re.search('role="alert">([^<]+)', html)[1])
    assert len(alerts) == 3
    assert not re.search("[a-z]", "".join(alerts))
