"""Pictures in Chromium."""

import io

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, type_into
from tests.support.models import VISION
from tests.support.pictures import BLUE_SQUARE, QUESTION, RED_CIRCLE, saved
from tests.ui import parrot

DELIVER = """(box, [kind, bytes]) => {
  const data = new DataTransfer();
  data.items.add(new File([new Uint8Array(bytes)], `${kind}.png`, { type: "image/png" }));
  data.setData("text/html", "<img>"); // as "Copy image" does
  const init = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
  box.dispatchEvent(kind === "paste" ? new ClipboardEvent(kind, init) : new DragEvent(kind, init));
}"""


def choose(chat, button, name, data, kind="image/png"):
    with chat.page.expect_file_chooser() as chooser:
        chat.button(button).click()
    chooser.value.set_files({"name": name, "mimeType": kind, "buffer": data})
    expect(chat.button(f"Remove {name}")).to_be_visible()


def drawn(chat):
    return chat.view.locator(".td-user img[src^='data:image/']")


@pytest.mark.parametrize("engine", ["llama.cpp", "transformers"])
def test_the_same_words_get_each_pictures_colour(start_app, visit, engine):
    chat = visit(start_app(model=[f"{engine}:{VISION}"]).url)
    chat.set_dials(temperature=0, max_tokens=12)
    for name, data, colour in (
        ("circle.png", RED_CIRCLE, "red"),
        ("square.png", BLUE_SQUARE, "blue"),
    ):
        chat.button("New chat").click()
        choose(chat, "Attach a file", name, data)
        assert colour in chat.say(QUESTION).lower()
    assert int(chat.view.get_by_role("meter").get_attribute("aria-valuenow")) > 64 + 16

    chat.reload()
    expect(drawn(chat)).to_have_count(1)
    chat.button("Tokens").click()
    chat.replies.last.locator(".lab-token").first.click()
    expect(chat.view.locator(".lab-lens[data-ready]")).to_be_visible()
    chat.reply_to(chat.view.locator("button.lab-row", has_text="It").first.click)
    expect(chat.view.locator(".td-flipper")).to_contain_text("2/2")
    expect(chat.replies.last).to_contain_text("blue")

    chat.tab("Lab")
    chat.view.locator(".lab-top").get_by_text("Compare", exact=True).click()
    choose(chat, "Add a picture", "circle.png", RED_CIRCLE)
    type_into(chat.view.locator(".lab-compare").get_by_label("Prompt", exact=True), QUESTION)
    chat.button("Compare").click()
    first = chat.view.get_by_role("region", name="Column A")
    expect(first.locator(".lab-text")).to_contain_text("red", ignore_case=True)
    first.get_by_label("Shade column A by").select_option("B")
    expect(first).to_contain_text("B has the same favourite at 100%")


def test_a_picture_is_pasted_dropped_undone_and_refused_by_a_blind_model(start_app, parrots, visit):
    chat = visit(start_app(model=["parrot:handy", "parrot:grey"]).url)
    chat.box.evaluate(DELIVER, ["paste", list(RED_CIRCLE)])
    chat.view.locator(".td-scroller").evaluate(DELIVER, ["drop", list(BLUE_SQUARE)])
    drafts = chat.view.locator(".td-composer .td-picture img[src]")
    expect(drafts).to_have_count(2)
    chat.reload()
    expect(drafts).to_have_count(2)
    chat.say("Two")
    assert len(parrot.requests[-1].messages[-1].images) == 2
    chat.button("Show drop.png").dblclick()
    expect(chat.dialog.locator("img")).to_have_js_property("naturalWidth", 640)
    chat.page.keyboard.press("Escape")

    chat.button("Undo this exchange").click()
    expect(drafts).to_have_count(2)
    chat.choose("parrot:grey")
    expect(chat.view.locator(".td-composer")).to_contain_text("This model cannot see pictures.")
    expect(chat.button("Send")).to_be_disabled()
    chat.choose("parrot:handy")
    chat.reply_to(chat.button("Send").click)
    chat.choose("parrot:grey")
    expect(chat.view.locator(".td-composer")).to_contain_text("the earlier ones will be left out")
    chat.say("And now?")
    expect(chat.replies.last).to_contain_text("the earlier ones were left out")


def test_a_phone_takes_a_photo_that_is_too_large_to_send_and_an_example_has_one(
    start_app, parrots, visit, tmp_path
):
    (tmp_path / "circle.png").write_bytes(RED_CIRCLE)
    examples = ["Only words", {"text": QUESTION, "images": [tmp_path / "circle.png"]}]
    app = start_app(model=["parrot:handy"], examples=examples)
    chat = visit(app.url, viewport=PHONE, has_touch=True, is_mobile=True)
    chat.reply_to(chat.view.locator(".td-example:has(img[src])").click)
    assert parrot.requests[-1].messages[-1].images[0].width == 640

    noise = np.random.default_rng(0).integers(0, 256, (3000, 4000, 3), np.uint8)
    (sideways := PIL.Image.Exif())[0x0112] = 6
    photo = saved(PIL.Image.fromarray(noise), "JPEG", quality=92, exif=sideways)
    assert len(photo) > 8_000_000
    choose(chat, "Take a photo", "IMG_0001.JPG", photo, "image/jpeg")
    chat.reply_to(chat.button("Send").click)
    sent = parrot.requests[-1].messages[-1].images[0]
    assert PIL.Image.open(io.BytesIO(sent.data)).size == (1152, 1536)
    expect(drawn(chat)).to_have_count(2)
