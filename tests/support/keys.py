"""Using the page by keyboard alone, and keeping count of the controls that were never used."""

from playwright.sync_api import expect

from tests.support.browser import type_into

MOST_TABS = 250
WATCH = """(alike) => {
    const CONTROLS = `button, textarea, select, summary, [role=button], [role=tab],
        input:not([type=file], [type=hidden])`;
    const nameOf = (control) => alike.find((kind) => control.matches(kind)) ?? [
        control.closest("[role=tabpanel]")?.id ?? "page",
        control.type ?? control.role ?? control.localName,
        (control.ariaLabel || control.labels?.[0]?.innerText || control.innerText
            || control.placeholder || control.title || "NO NAME").trim().split("\\n")[0],
    ].join(": ");
    const offered = (control) => !control.disabled && !control.readOnly
        && !control.closest("[aria-hidden=true]")
        && control.checkVisibility({ visibilityProperty: true });
    const [seen, used, pointed] = [new Set(), new Set(), []];
    const use = ({ target, isTrusted }) => {
        const control = isTrusted && target.closest?.(CONTROLS);
        if (control) used.add(nameOf(control));
    };
    for (const type of ["click", "input", "change"]) addEventListener(type, use, true);
    // What only plays a button gets no click from the browser.
    addEventListener("keydown", (event) => {
        if (event.key === "Enter" && event.target.role === "button") use(event);
    }, true);
    addEventListener("pointerdown", ({ target }) => pointed.push(target.outerHTML), true);
    window.keysTally = () => {
        const all = [...document.getElementById("tokendial").querySelectorAll(CONTROLS)];
        for (const control of all.filter(offered)) seen.add(nameOf(control));
        return { used: [...used], unused: [...seen].filter((name) => !used.has(name)), pointed };
    };
}"""
WHERE = """(target) => {
    const focused = document.activeElement;
    if (target === focused) return "here";
    const behind = focused.compareDocumentPosition(target) & Node.DOCUMENT_POSITION_PRECEDING;
    return behind ? "Shift+Tab" : "Tab";
}"""


class Keys:
    """`alike` holds selectors for controls that repeat, where using one stands for all."""

    def __init__(self, page, alike=()):
        self.page, self.keyboard = page, page.keyboard
        page.evaluate(WATCH, list(alike))

    def to(self, control):
        """Press Tab or Shift+Tab until a locator has the focus."""
        expect(control).to_be_visible()
        expect(control).to_be_enabled()
        self.tally()
        for _ in range(MOST_TABS):
            if (key := control.evaluate(WHERE)) == "here":
                return
            self.keyboard.press(key)
        raise AssertionError(f"Tab never reaches {control}.")

    def press(self, control, *keys):
        """Go to a control, and press these keys or else Enter."""
        self.to(control)
        for key in keys or ["Enter"]:
            self.keyboard.press(key)

    def type(self, box, text):
        """Go to a box and replace its text. Every key must arrive."""
        self.to(box)
        type_into(box, text)
        expect(box).to_have_value(text)

    def download(self, button):
        with self.page.expect_download() as download:
            self.press(button)
        return download.value.path().read_text(encoding="utf-8-sig")

    def upload(self, button, name, text):
        with self.page.expect_file_chooser() as chooser:
            self.press(button)
        chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": text.encode()})

    def copied(self):
        return self.page.evaluate("navigator.clipboard.readText()")

    def tally(self):
        """The names of the controls that were `used`, and of those on show that stayed `unused`."""
        found = self.page.evaluate("keysTally()")
        assert not found["pointed"], "The pointer was used."
        return found
