// The sweep's form. See results.js for what comes of it.
import { attempt, fill, h, iconButton, readFile, toast, undoable } from "../../static/dom.js";
import { settings } from "../../static/settings.js";
import { kept } from "../../static/tab-memory.js";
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
  #help = h("small");
  #name = null;
  #typed = new Map(); // each dial's values, for when it is chosen again

  constructor(label, dial, optional) {
    this.values = h("input.field", { "aria-label": optional ? t("Values of the second dial") : t("Values of the first dial") });
    const dials = settings.schema.filter(({ slider }) => slider).map(({ name }) => [name, dialName(name)]);
    this.menu = select([...(optional ? [["", t("Nothing else")]] : []), ...dials], dial, (name) => this.set(name), { "aria-label": label });
    this.element = h(".lab-field.lab-axis", h("span", label), this.menu, this.values, this.#help);
    this.set(dial);
  }

  set(name, values = null) {
    const dial = dialOf(name);
    this.#typed.set(this.#name, this.values.value);
    values ??= this.#typed.get(name);
    this.menu.value = this.#name = name;
    this.values.disabled = !dial;
    this.values.value = dial ? values ?? SUGGESTED[name] ?? [...new Set([dial.neutral, dial.slider[1]])].join(", ") : "";
    fill(this.#help, dial && t(dial.help));
  }

  offer(whyNot) {
    for (const option of this.menu.options) option.hidden = option.disabled = Boolean(whyNot[option.value]);
  }

  get count() {
    return new Set(this.values.value.normalize("NFKC").split(/[\s,;，；、]+/).filter(Boolean).map(Number)).size || 1;
  }
}

export class Sweep {
  #file = null;
  #setup;
  #runner = new Runner("sweep", t("Run the sweep"), () => this.#start(), (id, _, rejoined) => this.#receive(id, rejoined));
  #axes = [new AxisField(t("Vary"), "temperature", false), new AxisField(t("And"), "", true)];
  #prompt = h("textarea.field", { rows: 2, onkeydown: this.#runner.shortcut });
  #isList = h("input", { type: "checkbox" });
  #source = h(".lab-inline");
  #size = h("span.lab-note");
  #results = h("div");

  constructor({ recipes, limit, seeds, tokens }) {
    const was = kept.get("lab.sweep") ?? {};
    this.limit = limit;
    this.seeds = h("input.field", { type: "number", min: 1, max: seeds, value: was.seeds ?? 1 });
    this.#prompt.value = was.prompt ?? t("Write a short poem about the sea.");
    this.#isList.checked = Boolean(was.isList);
    was.axes?.forEach((axis, at) => this.#axes[at].set(...axis));
    this.#setup = new Setup({ start: was.setup, tokens, elsewhere: () => this.#axes.map(({ menu }) => menu.value) });
    this.#setup.on("change", () => this.#changed());
    this.recipes = new Map();
    const recipe = (name, text) => {
      const button = h("button.btn", { onclick: () => this.#cook(recipes[name]) }, text);
      this.recipes.set(button, recipes[name]);
      return button;
    };
    const form = h(".lab-panel", { oninput: (event) => event.target.matches("select") || this.#changed(), onchange: () => this.#changed() },
      h(".lab-inline.lab-recipes", h("span.lab-note", t("Ready-made:")),
        recipe("repeats", t("My model repeats itself")), recipe("creativity", t("My model is dull, or rambles"))),
      field(t("Prompt"), this.#prompt), this.#source,
      h(".lab-axes", this.#axes.map((axis) => axis.element), field(t("Seeds"), this.seeds)),
      this.#setup.element, h(".lab-inline", this.#runner.button, this.#size), this.#runner.problem);
    this.element = h(".lab-sweep", form, this.#results);
    this.#useFile(kept.get("lab.sweep.file") ?? null);
    this.#runner.restore();
  }

  #changed() {
    const axes = this.#axes.map(({ menu, values }) => [menu.value, values.value]);
    kept.set("lab.sweep", { prompt: this.#prompt.value, isList: this.#isList.checked, axes, seeds: this.seeds.value, setup: this.#setup.own });
    const whyNot = this.#setup.info?.why_not ?? {};
    for (const axis of this.#axes) axis.offer(whyNot);
    for (const [button, recipe] of this.recipes) button.hidden = Object.keys(recipe).every((name) => whyNot[name]);
    this.#setup.drawSummary();
    this.#drawSize();
  }

  get #prompts() {
    const typed = this.#isList.checked ? this.#prompt.value.split("\n") : [this.#prompt.value];
    return this.#file?.prompts ?? typed.filter((prompt) => prompt.trim());
  }

  #useFile(file) {
    const hadFocus = this.#source.contains(document.activeElement);
    const remove = () => {
      this.#useFile(null);
      undoable(t("{name} was removed.", file), () => this.#useFile(file));
    };
    this.#file = kept.set("lab.sweep.file", file);
    this.#prompt.parentElement.hidden = Boolean(file);
    const load = attempt(async (picked) => {
      const { prompts, notices } = await call("sweep.prompts", { name: picked.name, data: await readFile(picked) });
      this.#useFile({ name: picked.name, prompts });
      for (const notice of notices) toast(t(notice));
    });
    fill(this.#source, file
      ? [h("strong", t("{n} prompts from {name}", { n: file.prompts.length, name: file.name })),
        iconButton("close", t("Remove the file"), remove)]
      : [h("label.lab-check", this.#isList, t("One prompt a line")),
        fileButton(t("Load a list…"), ".txt,.csv,.tsv,.json,.jsonl", load)]);
    if (hadFocus) this.#source.querySelector("button").focus();
    this.#changed();
  }

  #drawSize() {
    const n = this.#axes[0].count * this.#axes[1].count * this.#prompts.length * Math.max(Math.floor(this.seeds.value), 0);
    fill(this.#size, n > this.limit ? t("{n} replies, and the limit is {limit}", { n, limit: this.limit }) : t("{n} replies", { n }));
    this.#size.classList.toggle("warn", n > this.limit);
  }

  #cook(recipe) {
    const entries = Object.entries(recipe);
    const honoured = entries.filter(([name]) => !this.#setup.info?.why_not[name]);
    const before = this.#axes.map(({ menu, values }) => [menu.value, values.value]);
    this.#setAxes(honoured);
    const suggested = ([name, values]) => !name || [SUGGESTED, ...this.recipes.values()].some((offer) => offer[name] === values);
    if (!before.every(suggested)) undoable(t("The ready-made sweep has replaced your values."), () => this.#setAxes(before));
    this.#start();
  }

  #setAxes(axes) {
    this.#axes.forEach((axis, at) => axis.set(...axes[at] ?? [""]));
    this.#changed();
  }

  #start() {
    const axes = this.#axes.filter(({ menu }) => menu.value).map(({ menu, values }) => [menu.value, values.value]);
    this.#runner.run({ ...this.#setup.value, axes, prompts: this.#prompts, seeds: Number(this.seeds.value) });
  }

  #receive(id, rejoined) {
    let results;
    const take = (patch) => {
      if (!patch.plan) return results.take(patch);
      results = new Results(id, patch.plan);
      fill(this.#results, results.element);
      if (!rejoined) results.element.scrollIntoView({ block: "nearest" });
    };
    return { take, end: () => results.end() };
  }
}
