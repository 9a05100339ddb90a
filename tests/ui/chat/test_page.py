"""The chat in Chromium, with replies made to order."""

import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.app import eventually
from tests.support.browser import PHONE, ChatPage, type_into
from tests.ui import parrot
from tests.ui.chat.conftest import MODELS

pytestmark = pytest.mark.usefixtures("parrots")
WIRE = """async ([name, args]) => {
    const { call } = await tokendial.load("static/wire.js");
    return call(name, args).catch((error) => error.message);
}"""
CHAT_ID = 'async () => (await tokendial.load("chat/static/chat.js")).chat.id'


def upload(chat, where, name, data):
    file = {"name": name, "mimeType": "text/plain", "buffer": data}
    chat.view.locator(f"{where} input[type=file]").set_input_files(file)


def test_markdown_is_drawn_and_hostile_text_stays_text(chat):
    hostile = (
        '<img src="http://example.com/a" onerror="alert(1)"> ![b](http://example.com/b) __i18n__'
    )
    reply = chat.say(f"Hmm.|think|$5 and $10, $x^2$, <div>\n\n{hostile}\n\n```python\nif a: b\n```")
    assert "$5 and $10" in reply
    assert "<div>" in reply
    assert "onerror" in reply
    assert chat.view.locator(".td-messages img").count() == 0
    assert chat.answer.locator("math msup").count() == 1
    expect(chat.questions).to_contain_text(hostile)
    chat.button("Copy code").click()
    assert chat.page.evaluate("navigator.clipboard.readText()") == "if a: b"

    expect(chat.view.locator(".td-thinking p")).to_be_hidden()
    chat.view.locator(".td-thinking summary").click()
    expect(chat.view.locator(".td-thinking p")).to_have_text("Hmm.")
    assert parrot.requests[-1].template_options == {"enable_thinking": True}
    chat.view.get_by_label("Think before answering").uncheck()
    chat.retry()
    assert parrot.requests[-1].template_options == {"enable_thinking": False}


@pytest.mark.quick
def test_edit_retry_and_undo_keep_branches_across_a_reload(chat):
    chat.say("one")
    chat.set_dials(temperature=1.5)
    chat.say("two")
    chat.box.press("ArrowUp")
    editor = chat.view.locator(".td-editor textarea")
    type_into(editor, "three")
    assert chat.reply_to(lambda: editor.press("Enter")) == "three"
    assert [turn.content for turn in parrot.requests[-1].messages] == ["one", "one", "three"]

    type_into(chat.box, "half a thought")
    chat.reload()
    expect(chat.box).to_have_value("half a thought")
    expect(chat.dial("temperature")).to_have_value("1.5")
    expect(chat.questions).to_have_text(["one", "three"])
    chat.button("Previous version").click()
    expect(chat.questions).to_have_text(["one", "two"])

    type_into(chat.box, "")
    chat.button("Undo this exchange").click()
    expect(chat.box).to_have_value("two")
    expect(chat.questions).to_have_text(["one", "three"])
    chat.button("Undo this exchange").click()
    expect(chat.questions).to_have_text(["one"])


def test_dials_follow_the_engine(chat):
    expect(chat.dial("temperature")).to_have_value("0.3")
    expect(chat.dial("top_p")).to_be_disabled()
    expect(chat.view.locator(".td-dial-top_p")).to_contain_text("does not support top_p")
    chat.page.evaluate("""async () => (await tokendial.load("static/settings.js")).settings
        .apply({ dials: { temperature: 2, top_k: 5, stop: ["a\\nb"] } })""")
    chat.say("hello")
    sent = parrot.requests[-1].sampling
    assert (sent.temperature, sent.stop, sent.top_k) == (2, ("a\nb",), 0)
    chat.button("Reset dials").click()
    expect(chat.dial("temperature")).to_have_value("0.3")


def test_the_selector_shows_progress_reasons_and_added_models(chat):
    chat.view.locator(".td-selector").click()
    expect(chat.dialog).to_contain_text("The dodo is extinct.")
    chat.dialog.locator('[data-model="parrot:slow"]').click()
    expect(chat.dialog).to_contain_text("Downloading 40%")
    parrot.go_on.release()
    expect(chat.dialog).to_have_count(0)

    chat.view.locator(".td-selector").click()
    adder = chat.dialog.get_by_label("Add a model")
    type_into(adder, "emu:big")
    adder.press("Enter")
    expect(chat.dialog).to_contain_text("There is no engine 'emu'")
    type_into(adder, "parrot:green")
    adder.press("Enter")
    expect(chat.dialog).to_have_count(0)
    expect(chat.view.locator(".td-selector")).to_contain_text("green")
    chat.view.locator(".td-selector").click()
    chat.button("Remove green").click()
    expect(chat.view.locator(".td-selector")).to_contain_text("grey")


def test_a_reply_waits_fails_and_lets_one_read_meanwhile(chat):
    chat.send("<queue>" + "line\n\n" * 60 + "<wait>more\n\nand more<wait><fail>")
    expect(chat.view.locator(".td-status")).to_have_text("You are number 3 in the queue.")
    parrot.go_on.release()
    expect(chat.answer.locator("p")).to_have_count(60)
    expect(chat.answer.locator("p").last).to_be_in_viewport()
    scroller = chat.view.locator(".td-scroller")
    scroller.evaluate("element => element.scrollTop = 100")
    expect(chat.button("Go to the latest message")).to_be_visible()
    parrot.go_on.release()
    expect(chat.answer).to_contain_text("and more")
    assert scroller.evaluate("element => element.scrollTop") == 100
    parrot.go_on.release()
    expect(chat.replies.last).to_contain_text("The parrot fell off its perch.")
    expect(chat.answer).to_contain_text("and more")


def test_keys_respect_composition_and_files_attach(chat):
    type_into(chat.box, "ni")
    chat.box.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    chat.box.press("Shift+Enter")
    expect(chat.box).to_have_value("ni\n")

    upload(chat, ".td-composer", "photo.png", b"\x89PNG\r\n\x1a\n\0\0\0\xff")
    expect(chat.view.locator(".td-toast")).to_contain_text("photo.png is ")
    upload(chat, ".td-composer", "notes.txt", "第一\r\nsecond".encode("utf-16"))
    expect(chat.chips).to_have_text("notes.txt")
    chat.send("Read it.<wait>")
    expect(chat.answer).to_contain_text("Read it.")
    assert "第一\nsecond" in parrot.requests[-1].messages[-1].content
    chat.page.keyboard.press("Escape")
    expect(chat.replies.last).to_contain_text("Stopped.")
    chat.page.keyboard.press("Control+Shift+O")
    expect(chat.replies).to_have_count(0)


def test_each_of_several_files_is_attached_or_refused_and_every_remark_is_shown(chat):
    files = {
        "menu.txt": "Un café au lait, s’il vous plaît.".encode("cp1252"),
        "photo.png": b"\x89PNG\r\n\x1a\n\0\0\0\xff",
        "notes.txt": "请把下面的话翻译成英文。\n".encode("gb2312"),
    }
    chat.view.locator(".td-composer input[type=file]").set_input_files(
        [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files.items()]
    )
    expect(chat.chips).to_have_text(["menu.txt", "notes.txt"])
    remarks = chat.view.locator(".td-toast").inner_text()
    assert "menu.txt was read as Windows-1252" in remarks
    assert "photo.png is " in remarks
    assert "notes.txt was read as GB2312" in remarks


def test_live_mode_answers_a_pause_and_gives_way(chat):
    chat.button("Live").click()
    type_into(chat.box, " ".join(map(str, range(900))))
    expect(chat.answer).to_contain_text("0 1 2")
    type_into(chat.box, "enough")
    expect(chat.answer).to_have_text("enough")
    said = parrot.requests[-1].messages[1].content
    assert said.split() == chat.view.locator(".td-answer").first.inner_text().split()
    assert "899" not in said


def test_conversations_are_renamed_found_exported_imported_and_deleted(chat):
    chat.say("apples")
    chat.button("New chat").click()
    chat.say("pears")
    chat.button("Rename, export or delete: apples").click()
    with chat.page.expect_download() as download:
        chat.button("JSON").click()
    exported = download.value.path().read_text(encoding="utf-8")
    assert json.loads(exported)["conversations"][0]["messages"][1]["reply"]["model"] == MODELS[0]
    type_into(chat.dialog.get_by_label("Title"), "<b>Orchard</b>")
    chat.button("Rename").click()
    expect(chat.conversations).to_have_text(["pears", "<b>Orchard</b>"])
    type_into(chat.view.get_by_label("Search conversations"), "APPLE")
    expect(chat.conversations).to_have_text(["<b>Orchard</b>"])

    upload(chat, ".td-sidebar", "saved.json", exported.replace("\n", "\r\n").encode("utf-16"))
    expect(chat.conversations).to_have_count(2)
    expect(chat.questions).to_have_text(["apples"])
    chat.button("Rename, export or delete: apples").click()
    chat.button("Delete").click()
    expect(chat.conversations).to_have_text(["<b>Orchard</b>"])


def test_two_browsers_stay_apart_even_with_the_others_ids(local, chat, visit):
    chat.send("my secret<wait>")
    other = visit(local.url)
    assert other.say("mine") == "mine"  # while the first is still generating
    parrot.go_on.release()
    chat.idle()
    theirs = {"conversation": chat.page.evaluate(CHAT_ID)}
    reply = chat.page.evaluate(WIRE, ["chat.open", theirs])["messages"][1]["id"]
    args = theirs | {"message": reply, "title": "Taken", "words": "secret"}
    for name in ("open", "search", "export", "trace", "prompt", "flip", "undo", "rename", "delete"):
        assert "secret" not in json.dumps(other.page.evaluate(WIRE, [f"chat.{name}", args]))
    expect(other.conversations).to_have_text(["mine"])
    chat.reload()
    expect(chat.answer).to_have_text("my secret")
    expect(chat.conversations).to_have_text(["my secret<wait>"])

    chat.button("Bring them here").click()  # only a local app offers this
    expect(chat.conversations.first).to_have_text("mine")


def test_a_kill_in_mid_reply_loses_nothing_that_was_saved(local, chat, start_app, visit, tmp_path):
    def saved():
        with closing(sqlite3.connect(local.settings.data_dir / "conversations.sqlite")) as db:
            return db.execute("SELECT 1 FROM messages WHERE content = 'so far so good'").fetchall()

    chat.send("so far<wait> so good<wait>")
    expect(chat.answer).to_have_text("so far")
    parrot.go_on.release()  # these words come too soon for a save, and no more follow them
    expect(chat.answer).to_have_text("so far so good")
    eventually(saved)
    # A kill leaves the files as they are at this moment, with no chance to tidy up.
    for file in local.settings.data_dir.glob("conversations.sqlite*"):
        shutil.copy(file, tmp_path)
    remembered = chat.page.evaluate("({ ...localStorage })")
    chat.page.close()

    later = visit(start_app(model=MODELS, data_dir=tmp_path).url)
    later.page.evaluate("items => Object.assign(localStorage, items)", remembered)
    later.reload()
    later.conversations.click()
    expect(later.answer).to_have_text("so far so good")
    expect(later.replies.last).to_contain_text("the app stopped during this reply")


@pytest.mark.parametrize("options", [{}, {"color_scheme": "dark", "viewport": PHONE}])
def test_axe_finds_no_serious_violation(local, visit, options):
    def serious():
        # Gradio's list of chips is not our markup.
        context = {"include": ["#tokendial"], "exclude": [".td-dial-samplers"]}
        found = Axe().run(chat.page, context).response["violations"]
        grave = [each for each in found if each["impact"] in ("serious", "critical")]
        return [(each["id"], node["html"]) for each in grave for node in each["nodes"]]

    chat = visit(local.url, **options)
    assert not serious()
    chat.say("Hm|think|# Title\n\n[link](https://example.com) $x$\n```python\nif 1: 'a' # b\n```")
    chat.retry()
    assert not serious()
    assert chat.page.evaluate("document.querySelector('.td-bar').scrollWidth <= innerWidth")
    chat.view.locator(".td-selector").click()
    assert not serious()


def test_a_page_without_the_chat_tab_opens_on_the_first_one_named(start_app, new_page):
    page = new_page()
    page.goto(start_app(model=MODELS, tabs=["api", "lab"]).url)
    expect(page.get_by_role("tab")).to_have_text(["Lab", "API"])
    expect(page.get_by_role("tab", selected=True)).to_have_text("API")
    expect(page.locator("#td-api")).to_contain_text("/v1")
    page.get_by_role("tab", name="Lab").click()
    expect(page.locator("#td-lab")).to_contain_text("grey")


def test_an_owners_demo_in_chinese_in_an_iframe_without_storage(start_app, new_page):
    app = start_app(
        wait=False,
        model=["parrot:slow"],
        title="Ada's <demo>",
        description="Be **kind**.",
        examples=["Ahoy"],
        personas=[{"name": "Pirate", "prompt": "Arr."}, {"name": "Poet", "prompt": "Rhyme."}],
        tabs=["chat"],
        store_conversations=False,
        trusted_proxies=["127.0.0.1"],  # which makes it a shared app
    )
    page = new_page(locale="zh-CN")
    page.add_init_script("""for (const name of ["localStorage", "sessionStorage"]) {
        const get = () => { throw new DOMException("Blocked", "SecurityError"); };
        Object.defineProperty(window, name, { get });
    }""")
    page.goto(f"{app.url}/health")
    page.set_content(f'<iframe src="{app.url}" width="1300" height="800"></iframe>')
    chat = ChatPage(page, page.frame_locator("iframe")).ready()
    expect(chat.view.locator("h1")).to_have_text("Ada's <demo>")
    expect(chat.view.locator(".td-welcome strong")).to_have_text("kind")
    expect(chat.view.get_by_role("tab")).to_have_text(["对话"])
    expect(chat.view.locator(".td-dial-temperature")).to_contain_text("温度")
    expect(chat.view.locator(".td-kept").first).to_contain_text(re.compile("不保存.*禁止了存储"))

    chat.view.get_by_label("角色").click()
    chat.view.get_by_role("option", name="Poet").click()
    expect(chat.view.locator("#td-system textarea")).to_have_value("Rhyme.")
    chat.button("Ahoy").click()
    expect(chat.view.locator(".td-status")).to_have_text("正在下载 40%")
    parrot.go_on.release()
    expect(chat.answer).to_have_text("Ahoy")
    assert parrot.requests[-1].messages[0].content == "Rhyme."
    assert parrot.requests[-1].sampling.temperature == 0.3
    assert not list(app.settings.data_dir.glob("conversations*"))

    chat.view.locator(".td-selector").click()
    expect(chat.dialog.locator("input")).to_have_count(0)
    assert "是共享的" in page.frames[1].evaluate(WIRE, ["add_model", {"model": "parrot:green"}])
    assert len(app.catalog.listings()) == 1
    assert "只能在运行本应用的电脑上" in page.frames[1].evaluate(WIRE, ["chat.adopt", {}])
