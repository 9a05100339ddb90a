"""On ZeroGPU, the hub's page around ours gives each event its visitor's token.

The browser is given a stand-in for that page, and fetches nothing from the hub.
"""

import re
import threading

from gradio.context import LocalContext
from playwright.sync_api import expect

from tests.support.browser import LAPTOP, ChatPage
from tests.ui import parrot
from tokendial.engines.local import zerogpu
from tokendial.ui import event_contexts

HUB = "https://huggingface.co/spaces/a/demo"
HUB_PAGE = """<iframe src="%s" width="1300" height="800" allow="local-network-access"></iframe>
<script>
  let given = 0;
  onmessage = ({ data, ports }) =>
    data === "zerogpu-headers" && ports[0].postMessage({ "X-IP-Token": `%s-${++given}` });
</script>"""


def inside_the_hub(browser, url, name):
    context = browser.new_context(viewport=LAPTOP, permissions=["local-network-access"])
    page_text = HUB_PAGE % (url, name)
    context.route(
        re.compile("^https://"),
        lambda route: route.fulfill(body=page_text, content_type="text/html"),
    )
    context.add_init_script("window.supports_zerogpu_headers = true")  # as Gradio sets it there
    (page := context.new_page()).goto(HUB)
    return ChatPage(page, page.frame_locator("iframe")).ready()


def test_each_gpu_call_of_two_visitors_carries_a_new_token_of_their_own(
    browser, start_app, monkeypatch
):
    tokens, speak = {}, parrot.Parrot._speak

    def start(engine, request, stream):
        take = zerogpu.visitor_context.get()

        def three_calls():
            parrot.go_on.acquire()
            events = [take().run(LocalContext.request.get) for _ in range(3)]
            tokens[request.messages[-1].content] = [e.headers["x-ip-token"] for e in events]
            speak(engine, request, stream, parrot.go_on)

        threading.Thread(target=three_calls, daemon=True).start()

    monkeypatch.setattr(parrot.Parrot, "start", start)
    monkeypatch.setattr(event_contexts, "FRESH_SECONDS", 600)
    parrot.renew()
    with parrot.installed():
        url = start_app(model=["parrot:grey"], allowed_origins=["https://huggingface.co"]).url
        chats = {name: inside_the_hub(browser, url, name) for name in ("ada", "bob")}
        for name, chat in chats.items():
            chat.send(name)
        parrot.go_on.release(2)
        for name, chat in chats.items():
            expect(chat.answer).to_have_text(name)
            assert {token.partition("-")[0] for token in tokens[name]} == {name}
            assert len(set(tokens[name])) == 3
