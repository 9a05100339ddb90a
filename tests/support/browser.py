"""Chromium, and the page as a visitor uses it. `visit(url)` opens it in a browser of its own."""

from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import programs

TIMEOUT = 90_000
LONGEST_TYPED = 80
NEXT_FRAME = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
LAPTOP, PHONE = {"width": 1360, "height": 860}, {"width": 390, "height": 780}


def type_into(box, text):
    """Replace a box's text by pressing its keys. A long text is pasted, as a person would."""
    expect(box).to_be_editable()
    box.focus()
    keyboard = box.page.keyboard
    keyboard.press("ControlOrMeta+A")
    keyboard.press("Backspace")
    if len(text) > LONGEST_TYPED:
        keyboard.insert_text(text)
        return
    if box.get_attribute("type") == "number":
        for key in text:  # Svelte rewrites the box if it gets two keys in one frame
            box.evaluate(NEXT_FRAME)
            keyboard.type(key)
        return
    for number, line in enumerate(text.split("\n")):
        if number:
            keyboard.press("Shift+Enter")
        keyboard.type(line)


class ChatPage:
    """`view` is the page, or the frame that holds the app."""

    def __init__(self, page, view=None):
        self.page, self.view = page, view or page
        self.box = self.view.locator(".td-composer textarea")
        self.questions = self.view.locator(".td-messages .td-bubble")
        self.replies = self.view.locator(".td-assistant")
        self.answer = self.view.locator(".td-answer").last
        self.facts = self.view.locator(".td-facts").last
        self.error = self.view.locator(".td-error")
        self.conversations = self.view.locator(".td-conversation [data-id]")
        self.toasts = self.view.locator(".td-toast")
        self.system = self.view.locator("#td-system textarea")
        self.chips = self.view.locator(".td-composer .td-chip-name")
        self.dialog = self.view.locator("dialog[open]")

    def ready(self):
        self.view.locator(".td-room[data-ready]").wait_for(state="attached")
        return self

    def reload(self):
        self.page.reload()
        self.ready()

    def second_tab(self):
        page = self.page.context.new_page()
        page.goto(self.page.url)
        return ChatPage(page).ready()

    def attach(self, **texts):
        """Attach a `.txt` file for each keyword."""
        files = [
            {"name": f"{name}.txt", "mimeType": "text/plain", "buffer": text.encode()}
            for name, text in texts.items()
        ]
        self.view.locator(".td-composer input[type=file]").set_input_files(files)

    def button(self, name):
        return self.view.get_by_role("button", name=name, exact=True).last

    def send(self, text):
        type_into(self.box, text)
        self.box.press("Enter")

    def say(self, text):
        """Send a message, and return the whole reply."""
        type_into(self.box, text)
        return self.reply_to(lambda: self.box.press("Enter"))

    def retry(self):
        return self.reply_to(self.button("Retry").click)

    def reply_to(self, action):
        """Do something that starts a reply, and return that reply once it is whole."""
        self.replies.evaluate_all("all => all.forEach(reply => reply.dataset.seen = '')")
        action()
        self.view.locator(".td-assistant:not([data-seen]) .td-under").wait_for()
        self.idle()
        return self.answer.inner_text()

    def idle(self):
        expect(self.view.locator(".td-composer [data-main]").first).to_be_visible()

    def dial(self, name):
        return self.view.locator(f".td-dial-{name}").locator("input, textarea").first

    def slider(self, name):
        return self.view.locator(f".td-dial-{name} input[type=range]")

    def set_dials(self, **dials):
        for name, value in dials.items():
            type_into(self.dial(name), str(value))

    def unfold(self, title):
        self.view.locator(".td-fold > button", has_text=title).click()

    def choose(self, model):
        self.view.locator(".td-selector").click()
        self.dialog.locator(f'[data-model="{model}"]').click()
        expect(self.dialog).to_have_count(0)

    def tab(self, name):
        self.view.get_by_role("tab", name=name).click()


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright keeps an event loop running, and `asyncio.run` would fail."""
    expect.set_options(timeout=TIMEOUT)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=programs.chromium())
        yield chromium
        chromium.close()


@pytest.fixture
def new_page(browser):
    """Blank pages with nothing in common. A script error or a third party fails the test."""
    faults = []

    def watch(request):
        url = urlsplit(request.url)
        if url.scheme.startswith("http") and url.hostname not in ("127.0.0.1", "localhost"):
            faults.append(request.url)

    def open_page(**options):
        context = contexts.enter_context(browser.new_context(**{"viewport": LAPTOP, **options}))
        context.set_default_timeout(TIMEOUT)
        context.on("request", watch)
        context.on("weberror", lambda event: faults.append(event.error.stack))
        return context.new_page()

    with ExitStack() as contexts:
        yield open_page
    assert not faults


@pytest.fixture
def visit(new_page):
    def open_chat(url, **options):
        page = new_page(**options)
        page.goto(url)
        return ChatPage(page).ready()

    return open_chat
