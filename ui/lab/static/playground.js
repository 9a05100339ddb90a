// Raw completion, with the token view over the prompt and over what follows it.
import { fill, h, iconButton, undoable } from "../../static/dom.js";
import { settings } from "../../static/settings.js";
import { kept } from "../../static/tab-memory.js";
import { t } from "../../static/text.js";
import { Branch } from "./branch.js";
import { Runner } from "./runner.js";
import { Setup } from "./setup.js";
import { adopter } from "./stamps.js";
import { field } from "./words.js";

const REJOINED_BRANCHES = 24;

export class Playground {
  #branches = [];
  #shown = null;
  #setup;
  #runner = new Runner("playground", t("Complete"), () => this.#start(), (...run) => this.#receive(...run), REJOINED_BRANCHES);
  #text = h("textarea.field", { rows: 4, onkeydown: this.#runner.shortcut, oninput: () => this.#keep() });
  #unable = h("span.lab-note");
  #read = h("div");
  #written = h("div");
  #count = h("span", { role: "status" });
  #flip = h(".lab-flip",
    iconButton("left", t("Previous branch"), () => this.#turn(-1)), this.#count,
    iconButton("right", t("Next branch"), () => this.#turn(1)));
  #result = h(".lab-panel", { hidden: true }, this.#read,
    h(".lab-written", h(".lab-heading", h("h3", t("What it wrote next")), this.#flip), this.#written));

  constructor({ tokens }) {
    const { text = t("The best way to learn a language is"), setup } = kept.get("lab.playground") ?? {};
    const extra = adopter(() => ({ ...settings.value, ...this.#setup.value }), { label: t("Give the chat these dials") });
    this.#text.value = text;
    this.#setup = new Setup({ system: false, start: setup, tokens, extra });
    this.#setup.on("change", () => this.#keep());
    this.element = h(".lab-playground",
      h(".lab-panel", field(t("Text to continue"), this.#text), this.#setup.element,
        h(".lab-inline", this.#runner.button, this.#unable), this.#runner.problem),
      this.#result);
    this.#keep();
    this.#runner.restore();
  }

  #keep() {
    kept.set("lab.playground", { text: this.#text.value, setup: this.#setup.own });
    this.#runner.able = !this.#setup.info?.why_not.raw_text;
    fill(this.#unable, !this.#runner.able && t("This model takes only chat messages. Choose one on llama.cpp or transformers."));
  }

  #start() {
    if (this.#runner.able) this.#runner.run({ ...this.#setup.value, text: this.#text.value });
  }

  #rewrite(text) {
    const typed = this.#text.value;
    const write = (value) => {
      this.#text.value = value;
      this.#keep();
    };
    write(text);
    if (!this.#branches.some(({ reply }) => reply.text === typed)) undoable(t("The text that you had typed was replaced."), () => write(typed));
  }

  #receive(id, parent, rejoined) {
    const branch = new Branch(id, this.#branches.find((other) => other.id === parent), {
      form: this.#setup,
      run: (args, from) => this.#runner.run(args, from),
      rewrite: (text) => this.#rewrite(text),
    });
    this.#branches.push(branch);
    if (!rejoined) kept.set("lab.playground.shown", id);
    this.#draw(this.#shown && this.#shown.id === kept.get("lab.playground.shown") ? this.#shown : branch);
    return branch;
  }

  #turn(by) {
    this.#draw(this.#branches.at((this.#branches.indexOf(this.#shown) + by) % this.#branches.length));
    kept.set("lab.playground.shown", this.#shown.id);
  }

  #draw(branch) {
    const hadFocus = [this.#read, this.#written].some((part) => part.contains(document.activeElement));
    this.#result.hidden = false;
    this.#flip.hidden = this.#branches.length < 2;
    fill(this.#count, `${this.#branches.indexOf(branch) + 1} / ${this.#branches.length}`);
    if (branch === this.#shown) return;
    this.#shown?.leave();
    this.#shown = branch;
    fill(this.#read, branch.read);
    fill(this.#written, branch.written);
    if (hadFocus) branch.focus();
  }
}
