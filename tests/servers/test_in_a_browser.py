from playwright.sync_api import expect

from tests.support.browser import ChatPage, type_into

OPEN = """url => new Promise(done => {
  const socket = new WebSocket(url);
  socket.onopen = () => socket.send("Hi");
  socket.onmessage = event => done(event.data);
  socket.onerror = () => done("refused");
})"""


def test_a_visitor_signs_in_chats_and_reads_the_api_docs(
    start_app, script_kind, scripted, new_page
):
    app = start_app(model=["script:lines"], api_key="key", users=["ada:secret"])
    page, chat_socket = new_page(), app.url.replace("http", "ws") + "/ws/chat"
    page.goto(app.url + "/?kept=1")
    assert page.evaluate(OPEN, chat_socket) == "refused"
    assert page.evaluate(OPEN, chat_socket + "?api_key=key") == "ok"
    for password in ("wrong", "secret"):
        type_into(page.get_by_label("Name"), "ada")
        type_into(page.get_by_label("Password"), password)
        page.get_by_role("button", name="Sign in").click()
        if password == "wrong":
            expect(page.get_by_role("alert")).to_contain_text("not right")
    assert ChatPage(page).ready().say("Hi") == "ok"
    assert "kept=1" in page.url

    page.goto(app.url + "/docs")
    expect(page.locator('[data-path="/llm"]')).to_be_visible()
    page.goto(scripted.url + "/health")  # another site
    assert page.evaluate(OPEN, chat_socket + "?api_key=key") == "refused"
