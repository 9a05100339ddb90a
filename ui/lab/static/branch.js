// One completion in the playground, with the text and the setup that made it.
import { fill, h } from "../../static/dom.js";
import { settings } from "../../static/settings.js";
import { t } from "../../static/text.js";
import { lens } from "./lens.js";
import { replaced } from "./own-words.js";
import { applyPatch, endReply, status } from "./replies.js";
import { adopter, ranWith } from "./stamps.js";
import { TokenView } from "./tokens.js";

/** @typedef {Record<string, unknown>} Dials */
/** @typedef {{ index: number, choice: number | string | null, dials: Dials }} Fork */
/**
 * @typedef {object} Bench
 * @property {unknown} form The source of dials that its lenses are tied to.
 * @property {(args: object, parent: string | null) => void} run
 * @property {(text: string) => void} rewrite Puts another text in the form.
 */

export class Branch {
  /** @type {Record<string, any>} As replies.js puts it together. */
  reply;
  #bench;
  #prompt;
  #written;
  #label = h("div");
  #status = h("div");
  #more = h("button.btn.quiet", { type: "button", onclick: () => this.#continue() }, t("Continue"));

  /**
   * @param {string} id Its run's.
   * @param {Branch | undefined} parent
   * @param {Bench} bench
   */
  constructor(id, parent, bench) {
    this.id = id;
    this.reply = { read: parent?.reply.read };
    this.#bench = bench;
    this.#prompt = new TokenView({
      dials: bench.form,
      key: false,
      asText: true,
      onBranch: (/** @type {Fork} */ fork) => this.#rewrite(fork),
    });
    this.#written = new TokenView({ dials: bench.form });
    this.read = h(".lab-read", h("h3", t("Your text, as the model read it")), this.#prompt.element);
    // Raw text has no system prompt, reply start or schema, so the chat keeps its own.
    const forChat = () => {
      const { system, thinking, effort, budget, start, schema, form } = settings.value;
      return { ...this.reply.setup, system, thinking, effort, budget, start, schema, form };
    };
    const tools = h(".lab-inline.lab-tools", this.#more, adopter(forChat));
    this.written = h("div", this.#label, this.#written.element, this.#status, tools);
  }

  /** @param {Record<string, any>} patch */
  take(patch) {
    applyPatch(this.reply, patch);
    if (patch.setup) fill(this.#label, ranWith(patch.setup, ["seed"]));
    if (patch.branches) this.#written.onBranch = (/** @type {Fork} */ fork) => this.#fork(fork);
    this.#draw();
  }

  end() {
    endReply(this.reply);
    this.#draw();
  }

  focus() {
    this.#written.focus();
  }

  leave() {
    lens.close(this.#prompt);
    lens.close(this.#written);
  }

  #draw() {
    const { read, trace, continues } = this.reply;
    this.read.hidden = !read;
    this.#more.hidden = !continues;
    if (read && !this.#prompt.trace) this.#prompt.show({ ...read, sampling: trace.sampling });
    this.#written.show(trace);
    fill(this.#status, status(this.reply));
  }

  #continue() {
    const { trace, setup } = this.reply;
    this.#fork({ index: trace.tokens.length, choice: null, dials: setup.dials });
  }

  /** @param {Fork} fork */
  #fork({ index, choice, dials }) {
    const { setup, text, trace } = this.reply;
    this.#bench.run({ ...setup, dials, text, fork: { parent: trace, index, choice } }, this.id);
  }

  /**
   * Another token inside the prompt makes another prompt.
   * @param {Fork} fork
   */
  #rewrite({ index, choice, dials }) {
    const { setup, read } = this.reply;
    const last = this.#prompt.partsOf(index).at(-1);
    const text = replaced(this.reply.text, read.tokens, index, last, String(choice));
    this.#bench.rewrite(text);
    this.#bench.run({ ...setup, dials, text }, null);
  }
}
