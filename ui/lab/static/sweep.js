// The sweep's form. See results.js for what comes of it.
import { attempt, fill, h, iconButton, readFile, toast } from "../../static/dom.js";
import { settings } from "../../static/settings.js";
import { t } from "../../static/text.js";
import { call } from "../../static/wire.js";
import { Results } from "./results.js";
import { Runner } from "./runner.js";
import { Setup } from "./setup.js";
import { dialName, dialOf, field, fileButton, select } from "./words.js";

const SUGGESTED = {
  temperature: "0, 0.5, 1, 1.5",
  top_p: "1, 0.9, 0.5",
  top_k: "0, 40, 5",
  min_p: "0, 0.05, 0.2",
  repetition_penalty: "1, 1.1, 1.3",
  ngram_penalty: "1, 1.05, 1.2",
  presence_penalty: "0, 0.5, 1.5",
  frequency_penalty: "0, 0.3, 1",
  dry_multiplier: "0, 0.8, 2",
  typical_p: "1, 0.9, 0.5",
  top_n_sigma: "0, 2, 1",
  max_tokens: "16, 64, 256",
};

class AxisField {
  values = h("input.field", { "aria-label": t("Values") });
  #help = h("small");

  constructor(label, dial, optional) {
    const dials = settings.schema.filter(({ slider }) => slider).map(({ name }) => [name, dialName(name)]);
    this.menu = select([...(optional ? [["", t("Nothing else")]] : []), ...dials], dial, (name) => this.set(name), { "aria-label": label });
    this.element = h(".lab-field.lab-axis", h("span", label), this.menu, this.values, this.#help);
    this.set(dial);
  }

  set(name, values = null) {
    const dial = dialOf(name);
    this.menu.value = name;
    this.values.disabled = !dial;
    this.values.value = dial ? values ?? SUGGESTED[name] ?? [...new Set([dial.neutral, dial.slider[1]])].join(", ") : "";
    fill(this.#help, dial && t(dial.help));
  }

  get count() {
    return new Set(this.values.value.split(/[\s,;，；、]+/).filter(Boolean).map(Number)).size || 1;
  }
}

export class Sweep {
  #file = null;
  #setup = new Setup();
  #runner = new Runner("sweep", t("Run the sweep"), () => this.#start());
  #axes = [new AxisField(t("Vary"), "temperature", false), new AxisField(t("And"), "", true)];
  #prompt = h("textarea.field", { rows: 2, value: t("Write a short poem about the sea."), onkeydown: this.#runner.shortcut });
  #isList = h("input", { type: "checkbox" });
  #source = h(".lab-inline");
  #size = h("span.lab-note");
  #results = h("div");

  constructor({ recipes, limit, seeds }) {
    this.limit = limit;
    this.seeds = h("input.field", { type: "number", min: 1, max: seeds, value: 1 });
    const recipe = (name, text) => h("button.btn", { onclick: () => this.#cook(recipes[name]) }, text);
    const form = h(".lab-panel", { oninput: () => this.#drawSize(), onchange: () => this.#drawSize() },
      h(".lab-inline.lab-recipes", h("span.lab-note", t("Ready-made:")),
        recipe("repeats", t("My model repeats itself")), recipe("creativity", t("My model is dull, or rambles"))),
      field(t("Prompt"), this.#prompt), this.#source,
      h(".lab-axes", this.#axes.map((axis) => axis.element), field(t("Seeds"), this.seeds)),
      this.#setup.element, h(".lab-inline", this.#runner.button, this.#size), this.#runner.problem);
    this.element = h(".lab-sweep", form, this.#results);
    this.#useFile(null);
  }

  get #prompts() {
    const typed = this.#isList.checked ? this.#prompt.value.split("\n") : [this.#prompt.value];
    return this.#file?.prompts ?? typed.filter((prompt) => prompt.trim());
  }

  #useFile(file) {
    this.#file = file;
    this.#prompt.parentElement.hidden = Boolean(file);
    const load = attempt(async (picked) => {
      const { prompts, notices } = await call("sweep.prompts", { name: picked.name, data: await readFile(picked) });
      this.#useFile({ name: picked.name, prompts });
      notices.forEach(toast);
    });
    fill(this.#source, file
      ? [h("strong", t("{n} prompts from {name}", { n: file.prompts.length, name: file.name })),
        iconButton("close", t("Remove the file"), () => this.#useFile(null))]
      : [h("label.lab-check", this.#isList, t("One prompt a line")),
        fileButton(t("Load a list…"), ".txt,.csv,.tsv,.json,.jsonl", load)]);
    this.#drawSize();
  }

  #drawSize() {
    const n = this.#axes[0].count * this.#axes[1].count * this.#prompts.length * this.seeds.value;
    fill(this.#size, n > this.limit ? t("{n} replies, and the limit is {limit}", { n, limit: this.limit }) : t("{n} replies", { n }));
    this.#size.classList.toggle("warn", n > this.limit);
  }

  #cook(recipe) {
    const entries = Object.entries(recipe);
    const honoured = entries.filter(([name]) => !this.#setup.info?.why_not[name]);
    this.#axes.forEach((axis, at) => axis.set(...(honoured.length ? honoured : entries)[at] ?? [""]));
    this.#drawSize();
    this.#start();
  }

  async #start() {
    const setup = this.#setup.value;
    const axes = this.#axes.filter(({ menu }) => menu.value).map(({ menu, values }) => [menu.value, values.value]);
    let results;
    await this.#runner.run({ ...setup, axes, prompts: this.#prompts, seeds: Number(this.seeds.value) }, (patch) => {
      if (!patch.plan) return results.take(patch);
      results = new Results(patch.plan, setup);
      fill(this.#results, results.element);
      results.element.scrollIntoView({ block: "nearest" });
    });
  }
}
