"""What a visitor reads in Chromium after giving the page something that it cannot use."""

import json
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.support.app import running
from tests.support.page_client import PageClient, Refused
from tests.ui import parrot


@pytest.fixture(scope="module")
def url(data_dir):
    with parrot.installed(), running(data_dir, model=["parrot:grey"]) as app:
        yield app.url


def test_a_chinese_visitor_is_refused_in_chinese(url, visit):
    chat = visit(f"{url}/?top_p=7", locale="zh-CN")
    expect(chat.toasts).to_contain_text(["链接"])

    files = [{"name": f"{n}.txt", "mimeType": "text/plain", "buffer": b"a"} for n in range(1, 10)]
    with chat.page.expect_file_chooser() as chooser:
        chat.button("附加文件").click()
    chooser.value.set_files(files)
    expect(chat.toasts).to_contain_text(["一条消息最多 8 个文件，因此未加入 9.txt。"])

    chat.set_dials(seed="四十二")
    chat.send("Hi")
    expect(chat.error).to_contain_text("随机种子必须是 0 到")
    chat.set_dials(seed="４２")
    chat.say("Hi")
    expect(chat.facts).to_contain_text("种子 42")

    chat.send("<fail>")
    expect(chat.replies.last).to_contain_text("英文原文如下：The parrot fell off its perch.")


@pytest.mark.parametrize("dial", ["seed", "logit_bias"])
def test_an_object_in_a_link_is_refused_by_the_dials_label(url, visit, dial):
    chat = visit(f"{url}/?{urlencode({dial: json.dumps({'a': {}})})}")
    expect(chat.toasts).to_contain_text([dial.replace("_", " ").capitalize()])
    assert "[object" not in chat.page.inner_text("body")


def test_the_server_words_nine_attachments_too(url):
    files = [{"name": "a.txt", "text": "a"}] * 9
    with pytest.raises(Refused, match=r"^Attachments are limited to 8\.$"):
        PageClient(url).reply("a" * 32, text="Hi", attachments=files)
