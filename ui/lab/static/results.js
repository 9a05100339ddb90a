// A sweep as it comes in: a grid of replies for one prompt, or a table for a list. See ui/lab/sweep.py.
import { download, fill, h, openDialog } from "../../static/dom.js";
import { kept } from "../../static/tab-memory.js";
import { t, tError } from "../../static/text.js";
import { OF_A_REPLY, VARIETY, written } from "./measures.js";
import { plots } from "./plot.js";
import { ending } from "./replies.js";
import { adopter, ranWith } from "./stamps.js";
import { Table } from "./table.js";
import { describe, notes, segments } from "./words.js";

export class Results {
  #summaries = [];
  #ended = 0;
  #over = false;
  #seed = 0;
  #table = null;
  #progress = h("span.lab-note", { role: "status" });
  #exports = h("span.lab-inline");
  #cure = h("div");
  #body = h("div");
  #plots = h(".lab-plots");

  constructor(id, plan) {
    const { settings, seeds, prompts, axes } = plan;
    const was = kept.get("lab.sweep.view")?.id === id ? kept.get("lab.sweep.view") : {};
    this.plan = plan;
    this.measures = seeds.length > 1 ? [...OF_A_REPLY, VARIETY] : OF_A_REPLY;
    this.runs = Array.from({ length: prompts.length * seeds.length * settings.length }, () => ({ tokens: [], loops: [] }));
    this.cells = prompts.length === 1 ? settings.map(() => h("section.lab-cell")) : null;
    const pickSeed = (at) => {
      this.#seed = at;
      kept.set("lab.sweep.view", { id, seed: at });
      settings.forEach((_, setting) => this.#drawCell(setting));
    };
    const picks = this.cells && seeds.length > 1;
    const asked = this.cells ? h("blockquote.lab-quote.short", prompts[0]) : h("p.lab-note", t("{n} prompts", { n: prompts.length }));
    const setup = { ...plan.setup, dials: { ...plan.setup.dials, seed: seeds.join(", ") } };
    this.element = h(".lab-results",
      h(".lab-heading", this.#progress,
        picks && segments(t("Seed"), seeds.map((_, at) => [at, this.#seedName(at)]), was.seed ?? 0, pickSeed),
        this.#exports),
      h(".lab-asked", ranWith(setup, [...axes.map(({ dial }) => dial), (picks || seeds[0] == null) && "seed"]), asked),
      notes(plan.notes), this.#cure, this.#body, this.#plots);
    if (this.cells) {
      // The first dial runs along a row. Settings come with the second one changing fastest.
      const rows = axes[1]?.values.length ?? 1;
      const ordered = this.cells.map((cell, at) => [at % rows, cell]).sort(([a], [b]) => a - b);
      fill(this.#body, h(".lab-grid", { style: `--columns: ${Math.min(axes[0].values.length, 4)}` }, ordered.map(([, cell]) => cell)),
        h("p.lab-note", t("Pale text is the same as the baseline’s. The bar marks where a reply leaves it.")));
      pickSeed(was.seed ?? 0);
    } else {
      this.#table = new Table(plan, this.measures, was.order ?? { key: "looped", by: -1 }, {
        open: (index) => this.#open(index),
        adopter: (setting) => this.#adopter(setting, () => 0),
        sorted: (order) => kept.set("lab.sweep.view", { id, order }),
      });
      fill(this.#body, this.#table.element, h("p.lab-note", t("Each figure is a mean over that setting’s finished replies.")));
    }
    this.take({ summaries: {} });
  }

  take({ runs = {}, summaries = {}, files, cure }) {
    const count = this.plan.settings.length;
    for (const [index, { tokens = [], ...rest }] of Object.entries(runs)) {
      Object.assign(this.runs[index], rest).tokens.push(...tokens);
      if (rest.finish && rest.finish !== "cancelled") this.#ended += 1;
    }
    Object.assign(this.#summaries, summaries);
    const measured = Object.keys(summaries).length > 0;
    if (this.cells) for (const setting of new Set(Object.keys(runs).map((index) => index % count))) this.#drawCell(setting);
    else if (measured) this.#table.show(this.#summaries);
    if (measured && this.#summaries.some((summary) => summary.replies)) {
      const means = this.runs.length > count && h("p.lab-note.lab-means", t("Each point is a mean over that setting’s finished replies."));
      fill(this.#plots, plots(this.plan, this.#summaries, this.measures), means);
    }
    const failed = this.runs.filter((run) => run.error);
    fill(this.#progress, t("{done} of {n} replies", { done: this.#ended, n: this.runs.length }),
      failed.length > 0 && h("span.lab-error", " ", t("{n} failed: {reason}", { n: failed.length, reason: tError(failed[0].error) })));
    if (files) this.#conclude(files, cure);
  }

  end() {
    this.#over = true;
    if (this.#ended < this.runs.length) this.#progress.append(" · ", t("stopped"));
    this.cells?.forEach((_, setting) => this.#drawCell(setting));
  }

  #conclude(files, cure) {
    fill(this.#exports,
      h("button.btn", { onclick: () => download("sweep.csv", files.csv) }, t("Export CSV")),
      h("button.btn", { onclick: () => download("sweep.json", files.json) }, t("Export JSON")));
    if (cure == null) return;
    const text = t("Fewest loops, and closest to the model: {setting}", { setting: describe(this.plan.settings[cure]) });
    fill(this.#cure, h(".lab-forecast.changes", h("span", text), this.#adopter(cure, () => this.#seed, "primary")));
  }

  #seedName(at) {
    const seed = this.plan.seeds[at];
    return seed == null ? t("try {n}", { n: at + 1 }) : t("seed {seed}", { seed });
  }

  #adopter(setting, seedOnShow, style) {
    const { setup, settings, seeds } = this.plan;
    const seed = () => seeds[seedOnShow()] != null && { seed: seeds[seedOnShow()] };
    return adopter(() => ({ ...setup, dials: { ...setup.dials, ...settings[setting], ...seed() } }), { style });
  }

  #drawCell(setting) {
    const { settings, baseline, seeds } = this.plan;
    const run = this.runs[this.#seed * settings.length + setting];
    const cell = this.cells[setting];
    // The frame is drawn once, so that a click or a scroll survives the stream.
    if (!cell.firstChild) {
      fill(cell, h("h3", Object.entries(settings[setting]).map(([name, value]) => h("span", describe({ [name]: value })))),
        h(".lab-badges"), h(".lab-reply", { tabindex: 0, role: "group", "aria-label": describe(settings[setting]) }),
        h("dl.lab-measures"), this.#adopter(setting, () => this.#seed));
      cell.classList.toggle("baseline", setting === baseline);
    }
    const [, marks, reply, measures] = cell.children;
    const summary = this.#summaries[setting];
    const figure = (measure, name, figures) => h("div", { title: measure.help }, h("dt", name), h("dd", written(measure, figures)));
    fill(marks, badges(run, setting === baseline),
      this.#over && !run.finish && h("span.lab-badge", run.tokens.length ? t("stopped") : t("not run")),
      summary?.looped > 0 && !run.loops.length && h("span.lab-badge.warn", t("loops with another seed")));
    fill(reply, text(run, setting === baseline || !(run.same || run.leaves != null || !run.finish && !this.#over)));
    fill(measures, OF_A_REPLY.map((measure) => figure(measure, measure.name, run.measures)),
      seeds.length > 1 && figure(VARIETY, t("Variety over {n} seeds", { n: summary?.replies > 1 ? summary.replies : seeds.length }), summary));
  }

  #open(index) {
    const { settings, seeds, prompts, baseline } = this.plan;
    const [setting, round] = [index % settings.length, Math.floor(index / settings.length)];
    const run = this.runs[index];
    const adopt = this.#adopter(setting, () => round % seeds.length, "primary");
    const dialog = openDialog(describe(settings[setting]),
      h("blockquote.lab-quote", prompts[Math.floor(round / seeds.length)]),
      h(".lab-badges", h("span.lab-badge", this.#seedName(round % seeds.length)), badges(run, setting === baseline)),
      h(".lab-reply.whole", text(run, true)), adopt && h(".td-dialog-actions", adopt));
    adopt?.addEventListener("click", () => dialog.close(), { capture: true });
  }
}

function badges({ leaves, same, finish, loops, error }, isBaseline) {
  const place = leaves != null ? t("leaves at token {n}", { n: leaves + 1 }) : same && t("same as the baseline");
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
  return [spans, error && h("p.lab-error", tError(error))];
}
