// Two to four setups answer one prompt, side by side.
import { attempt, fill, h, iconButton } from "../../static/dom.js";
import { t } from "../../static/text.js";
import { call } from "../../static/wire.js";
import { applyPatch, status } from "./replies.js";
import { Runner } from "./runner.js";
import { adopter, Setup } from "./setup.js";
import { legend, TokenView } from "./tokens.js";
import { field, select, share } from "./words.js";

const LETTERS = "ABCD";

class Column {
  reply = null;
  #judge = null;
  #title = h("h3.lab-letter");
  #tools = h("span.lab-inline");
  #status = h("div");
  #verdict = h(".lab-verdict");
  #score = h("p.lab-note.lab-score", { role: "status" });
  #answer = h(".lab-answer");

  constructor(start) {
    this.setup = new Setup({ start });
    this.element = h("section.lab-panel.lab-column", h(".lab-heading", this.#title, this.#tools), this.setup.element, this.#answer);
  }

  place(letter, remove) {
    this.letter = letter;
    fill(this.#title, letter);
    fill(this.#tools,
      adopter(() => this.setup.value),
      remove && iconButton("close", t("Remove column {letter}", { letter }), remove));
  }

  begin() {
    this.reply = {};
    this.view = new TokenView({ dials: this.setup, key: false });
    fill(this.#verdict);
    fill(this.#score);
    fill(this.#status, status(this.reply));
    fill(this.#answer, this.view.element, this.#status, this.#verdict, this.#score);
    return this.reply;
  }

  clear() {
    this.reply = null;
    fill(this.#answer);
  }

  draw() {
    if (this.reply.trace) this.view.show(this.reply.trace);
    fill(this.#status, status(this.reply));
  }

  conclude(columns) {
    const { finish, leaves } = this.reply;
    if (!finish) return;
    const [first] = columns;
    const compared = this !== first && first.reply.finish;
    const judges = columns.filter((other) => other !== this && other.reply.finish);
    const options = judges.map((judge) => [judge.letter, t("Score under {letter}", judge)]);
    if (compared) this.view.mark("leaves", leaves);
    fill(this.#verdict,
      compared && h("strong", leaves == null ? t("The same as A") : t("Leaves A at token {n}", { n: leaves + 1 })),
      judges.length > 0 && select([["", t("Its own odds")], ...options], "",
        attempt((letter) => this.#scoreUnder(judges.find((judge) => judge.letter === letter))),
        { "aria-label": t("Shade column {letter} by", this) }));
  }

  async #scoreUnder(judge) {
    const { view, reply } = this;
    this.#judge = judge;
    view.contrast(null);
    fill(this.#score);
    if (!judge) return;
    const reader = ({ model, prompt_ids }) => ({ model, prompt_ids });
    const ids = reply.trace.tokens.map((step) => step.id);
    const found = await call("compare.score", { ids, writer: reader(reply.trace), judge: reader(judge.reply.trace) });
    if (reply !== this.reply || judge !== this.#judge) return;
    view.contrast({ name: judge.letter, logprobs: found.logprobs });
    fill(this.#score, t("{letter} has the same favourite at {same} of the tokens. The mean gap in log-probability is {gap}. Perplexity is {own} here, and {other} under {letter}.", {
      letter: judge.letter,
      same: share(found.same_favourite),
      gap: found.mean_gap.toFixed(3),
      own: found.perplexity[0].toFixed(2),
      other: found.perplexity[1].toFixed(2),
    }));
  }
}

export class Compare {
  #columns = [new Column({}), new Column({ dials: { temperature: 1.2, min_p: 0.05 } })];
  #runner = new Runner("compare", t("Compare"), () => this.#start());
  #prompt = h("textarea.field", { rows: 2, value: t("Describe a rainy street in two sentences."), onkeydown: this.#runner.shortcut });
  #seed = h("input.field", { inputmode: "numeric", placeholder: t("random") });
  #add = h("button.btn", { onclick: () => this.#arrange([...this.#columns, new Column({})]) }, t("Add a column"));
  #grid = h(".lab-columns");
  #key = h("div");
  element = h(".lab-compare",
    h(".lab-panel", h(".lab-ask", field(t("Prompt"), this.#prompt), field(t("Seed"), this.#seed)),
      h(".lab-inline", this.#runner.button, this.#add), this.#runner.problem),
    this.#grid, this.#key);

  constructor() {
    this.#arrange(this.#columns);
  }

  #arrange(columns) {
    // What the others say of a column would be wrong once the letters have moved.
    if (columns.length < this.#columns.length) for (const column of columns) column.clear();
    this.#columns = columns;
    for (const [at, column] of columns.entries()) {
      column.place(LETTERS[at], columns.length > 2 && (() => this.#arrange(columns.toSpliced(at, 1))));
    }
    this.#add.disabled = columns.length === LETTERS.length;
    fill(this.#grid, columns.map((column) => column.element));
  }

  async #start() {
    const columns = this.#columns;
    const replies = columns.map((column) => column.begin());
    const current = () => columns.every((column, at) => column.reply === replies[at]);
    const args = { prompt: this.#prompt.value, seed: this.#seed.value, columns: columns.map(({ setup }) => setup.value) };
    fill(this.#key, legend());
    await this.#runner.run(args, (patches) => {
      patches.forEach((patch, at) => applyPatch(replies[at], patch));
      if (current()) for (const column of columns) column.draw();
    });
    if (!current()) return;
    const answered = replies.some((reply) => reply.trace || reply.error);
    for (const column of columns) answered ? column.conclude(columns) : column.clear();
  }
}
