// A sweep as it comes in: a grid of replies for one prompt, or a table for a list. See ui/lab/sweep.py.
import { download, fill, h, openDialog } from "../../static/dom.js";
import { t } from "../../static/text.js";
import { plots } from "./plot.js";
import { ending } from "./replies.js";
import { adopter } from "./setup.js";
import { DASH, describe, notes, segments, share } from "./words.js";

const MEASURES = [
  { key: "length", name: t("Length"), help: t("Tokens in a reply"), write: (value) => value.toFixed(0) },
  { key: "logprob", name: t("Log-probability"), help: t("Nearer 0 is closer to what the model expects"), write: (value) => value.toFixed(2) },
  { key: "repetition", name: t("Repetition"), help: t("Phrases that the reply had already used"), write: share },
  { key: "variety", name: t("Variety"), help: t("How much the seeds differ. It takes two or more."), write: share },
];
const COUNTS = [{ key: "looped", name: t("Looped") }, { key: "hit_limit", name: t("Hit the limit") }];

const written = ({ key, write }, summary) => (summary?.[key] == null ? DASH : write(summary[key]));

export class Results {
  #summaries = [];
  #ended = 0;
  #seed = 0;
  #order = { key: "looped", by: -1 };
  #progress = h("span.lab-note", { role: "status" });
  #exports = h("span.lab-inline");
  #cure = h("div");
  #body = h("div");
  #plots = h(".lab-plots");

  constructor(plan, setup) {
    Object.assign(this, { plan, setup });
    const { settings, seeds, prompts, axes } = plan;
    this.runs = Array.from({ length: prompts.length * seeds.length * settings.length }, () => ({ tokens: [], loops: [] }));
    this.cells = prompts.length === 1 ? settings.map(() => h("section.lab-cell")) : null;
    const pickSeed = (at) => {
      this.#seed = at;
      settings.forEach((_, setting) => this.#drawCell(setting));
    };
    this.element = h(".lab-results",
      h(".lab-heading", this.#progress,
        this.cells && seeds.length > 1 && segments(t("Seed"), seeds.map((seed, at) => [at, t("seed {seed}", { seed })]), 0, pickSeed),
        this.#exports),
      notes(plan.notes), this.#cure, this.#body, this.#plots);
    if (this.cells) {
      // The first dial runs along a row. Settings come with the second one changing fastest.
      const rows = axes[1]?.values.length ?? 1;
      const ordered = this.cells.map((cell, at) => [at % rows, cell]).sort(([a], [b]) => a - b);
      fill(this.#body, h(".lab-grid", { style: `--columns: ${Math.min(axes[0].values.length, 4)}` }, ordered.map(([, cell]) => cell)),
        h("p.lab-note", t("Pale text is the same as the baseline’s. The bar marks where a reply leaves it.")));
      pickSeed(0);
    }
    this.take({ summaries: {} });
  }

  take({ runs = {}, summaries = {}, files, cure }) {
    const count = this.plan.settings.length;
    for (const [index, { tokens = [], ...rest }] of Object.entries(runs)) {
      Object.assign(this.runs[index], rest).tokens.push(...tokens);
      if (rest.finish) this.#ended += 1;
    }
    Object.assign(this.#summaries, summaries);
    const measured = Object.keys(summaries).length > 0;
    if (this.cells) for (const setting of new Set(Object.keys(runs).map((index) => index % count))) this.#drawCell(setting);
    else if (measured || !this.#body.firstChild) this.#drawTable();
    if (measured) fill(this.#plots, plots(this.plan, this.#summaries, MEASURES));
    const failed = this.runs.filter((run) => run.error);
    fill(this.#progress, t("{done} of {all} replies", { done: this.#ended, all: this.runs.length }),
      failed.length > 0 && h("span.lab-error", " ", t("{n} failed: {reason}", { n: failed.length, reason: failed[0].error })));
    if (files) this.#conclude(files, cure);
  }

  #conclude(files, cure) {
    fill(this.#exports,
      h("button.btn", { onclick: () => download("sweep.csv", files.csv) }, t("Export CSV")),
      h("button.btn", { onclick: () => download("sweep.json", files.json) }, t("Export JSON")));
    if (cure == null) return;
    const text = t("Fewest loops, and closest to the model: {setting}", { setting: describe(this.plan.settings[cure]) });
    fill(this.#cure, h(".lab-forecast.changes", h("span", text), this.#adopter(cure, "primary")));
  }

  #adopter(setting, style) {
    const dials = { ...this.setup.dials, ...this.plan.settings[setting] };
    return adopter(() => ({ ...this.setup, dials }), style);
  }

  #drawCell(setting) {
    const { settings, baseline } = this.plan;
    const run = this.runs[this.#seed * settings.length + setting];
    const cell = this.cells[setting];
    // The frame is drawn once, so that a click or a scroll survives the stream.
    if (!cell.firstChild) {
      fill(cell, h("h3", Object.entries(settings[setting]).map(([name, value]) => h("span", describe({ [name]: value })))),
        h(".lab-badges"), h(".lab-reply", { tabindex: 0, role: "group", "aria-label": describe(settings[setting]) }),
        h("dl.lab-measures"), this.#adopter(setting));
      cell.classList.toggle("baseline", setting === baseline);
    }
    const [, marks, reply, measures] = cell.children;
    const looped = this.#summaries[setting]?.looped;
    fill(marks, badges(run, setting === baseline),
      looped > 0 && !run.loops.length && h("span.lab-badge.warn", t("loops with another seed")));
    fill(reply, text(run, setting === baseline));
    fill(measures, MEASURES.map((measure) => h("div", { title: measure.help },
      h("dt", measure.name), h("dd", written(measure, this.#summaries[setting])))));
  }

  #drawTable() {
    const { key, by } = this.#order;
    const rank = (at) => (key === "setting" ? at : this.#summaries[at]?.[key] ?? -Infinity);
    const order = [...this.plan.settings.keys()].sort((a, b) => by * (rank(a) - rank(b) || 0));
    const heading = (column) => h("th", { scope: "col", "aria-sort": column.key === key ? (by > 0 ? "ascending" : "descending") : null },
      h("button", { title: column.help, onclick: () => this.#sort(column.key) }, column.name));
    fill(this.#body, h(".lab-table", { tabindex: 0, role: "group", "aria-label": t("Results") }, h("table",
      h("thead", h("tr", [{ key: "setting", name: t("Setting") }, ...COUNTS, ...MEASURES].map(heading), h("td"))),
      h("tbody", order.map((at) => this.#row(at))))));
  }

  #sort(key) {
    this.#order = { key, by: this.#order.key === key ? -this.#order.by : -1 };
    this.#drawTable();
    this.#body.querySelector("[aria-sort] button").focus();
  }

  #row(setting) {
    const summary = this.#summaries[setting];
    return h("tr",
      h("th", { scope: "row" }, describe(this.plan.settings[setting]), setting === this.plan.baseline && h("span.lab-badge", t("baseline"))),
      COUNTS.map(({ key }) => h(summary?.[key] ? "td.warn" : "td", summary ? `${summary[key]} / ${summary.replies}` : DASH)),
      MEASURES.map((measure) => h("td", written(measure, summary))),
      h("td", h("button.btn.quiet", { disabled: summary?.worst == null, onclick: () => this.#open(summary.worst) }, t("Open the worst")),
        this.#adopter(setting)));
  }

  #open(index) {
    const { settings, seeds, prompts, baseline } = this.plan;
    const [setting, round] = [index % settings.length, Math.floor(index / settings.length)];
    const run = this.runs[index];
    openDialog(describe(settings[setting]),
      h("blockquote.lab-quote", prompts[Math.floor(round / seeds.length)]),
      h(".lab-badges", h("span.lab-badge", t("seed {seed}", { seed: seeds[round % seeds.length] })), badges(run, setting === baseline)),
      h(".lab-reply.whole", text(run, true)));
  }
}

function badges({ leaves, finish, loops, error }, isBaseline) {
  const place = leaves != null ? t("leaves at token {n}", { n: leaves + 1 }) : finish && !error && t("same as the baseline");
  return [
    isBaseline ? h("span.lab-badge.strong", t("baseline")) : place && h("span.lab-badge", place),
    loops.length > 0 && h("span.lab-badge.warn", t("loops")),
    ending(finish) && h("span.lab-badge", ending(finish)),
  ];
}

/** A reply in as few spans as its marks allow. Unless `plain`, what it shares with the baseline is pale. */
function text({ tokens, leaves, loops, error }, plain) {
  const cuts = [...new Set([0, leaves ?? 0, ...loops.flat()])].sort((a, b) => a - b);
  const spans = cuts.map((start, at) => {
    const span = h("span", tokens.slice(start, cuts[at + 1]).join(""));
    span.classList.toggle("shared", !plain && start < (leaves ?? Infinity));
    span.classList.toggle("leaves", start === leaves);
    span.classList.toggle("loop", loops.some(([first, end]) => first <= start && start < end));
    return span;
  });
  return [spans, error && h("p.lab-error", error)];
}
