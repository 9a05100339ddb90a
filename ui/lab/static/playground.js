// Raw completion, with the token view over the prompt and over what follows it.
import { fill, h, iconButton } from "../../static/dom.js";
import { t } from "../../static/text.js";
import { applyPatch, status } from "./replies.js";
import { Runner } from "./runner.js";
import { Setup } from "./setup.js";
import { TokenView } from "./tokens.js";
import { field } from "./words.js";

export class Playground {
  #branches = [];
  #shown = null;
  #setup = new Setup({ system: false });
  #runner = new Runner("playground", t("Complete"), () => this.#start());
  #text = h("textarea.field", { rows: 4, value: t("The best way to learn a language is"), onkeydown: this.#runner.shortcut });
  #prompt = new TokenView({ dials: this.#setup, key: false, onBranch: (fork) => this.#rewrite(fork) });
  #reply = new TokenView({ dials: this.#setup, onBranch: (fork) => this.#fork(fork) });
  #read = h(".lab-read", h("h3", t("Your text, as the model read it")), this.#prompt.element);
  #count = h("span", { role: "status" });
  #flip = h(".lab-flip",
    iconButton("left", t("Previous branch"), () => this.#turn(-1)), this.#count,
    iconButton("right", t("Next branch"), () => this.#turn(1)));
  #more = h("button.btn.quiet", { onclick: () => this.#continue() }, t("Continue"));
  #status = h("div");
  #result = h(".lab-panel", { hidden: true }, this.#read,
    h(".lab-written", h(".lab-heading", h("h3", t("What it wrote next")), this.#flip, this.#more), this.#reply.element, this.#status));
  element = h(".lab-playground",
    h(".lab-panel", field(t("Text to continue"), this.#text), this.#setup.element,
      h(".lab-inline", this.#runner.button), this.#runner.problem),
    this.#result);

  #start() {
    this.#run({ text: this.#text.value }, null);
  }

  #fork(fork) {
    const { text, read, trace } = this.#shown;
    this.#run({ text, read }, { parent: trace, ...fork });
  }

  #continue() {
    this.#fork({ index: this.#shown.trace.tokens.length, choice: null });
  }

  /** A branch inside the prompt is a new, shorter prompt. */
  #rewrite({ index, choice }) {
    const { tokens } = this.#shown.read;
    const word = typeof choice === "number" ? tokens[index].top.find(([id]) => id === choice)?.[1] : choice;
    this.#text.value = tokens.slice(0, index).map((step) => step.text).join("") + (word ?? "");
    this.#start();
  }

  async #run(reply, fork) {
    await this.#runner.run({ ...this.#setup.value, text: reply.text, fork }, ([patch]) => {
      applyPatch(reply, patch);
      if (patch.trace) this.#branches.push(this.#shown = reply);
      if (!reply.trace) fill(this.#runner.problem, reply.error);
      else if (reply === this.#shown) this.#draw();
    });
  }

  #turn(by) {
    this.#shown = this.#branches.at((this.#branches.indexOf(this.#shown) + by) % this.#branches.length);
    this.#draw();
  }

  #draw() {
    const reply = this.#shown;
    this.#result.hidden = false;
    this.#read.hidden = !reply.read;
    this.#flip.hidden = this.#branches.length < 2;
    this.#more.hidden = !["length", "cancelled"].includes(reply.finish?.reason);
    if (reply.read) this.#prompt.show(reply.read);
    this.#reply.show(reply.trace);
    fill(this.#count, `${this.#branches.indexOf(reply) + 1} / ${this.#branches.length}`);
    fill(this.#status, status(reply));
  }
}
