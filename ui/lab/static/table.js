// A sweep over a list of prompts: one sortable row for each setting. Its buttons outlast a redraw.
import { fill, h } from "../../static/dom.js";
import { t } from "../../static/text.js";
import { written } from "./measures.js";
import { DASH, describe } from "./words.js";

/** @typedef {import("./measures.js").Figures} Figures */
/** @typedef {import("./measures.js").Measure} Measure */
/** @typedef {{ key: string, by: number }} Order `by` is 1 for ascending, and -1 for descending. */
/**
 * @typedef {object} Actions
 * @property {(run: number) => void} open Shows one reply.
 * @property {(setting: number) => HTMLElement | null} adopter
 * @property {(order: Order) => void} sorted
 */

const COUNTS = [
  { key: "looped", name: t("Looped") },
  { key: "hit_limit", name: t("Hit the limit") },
];

export class Table {
  /** @type {Figures[]} By setting. */
  #summaries = [];
  #body = h("tbody");
  #measures;
  #order;
  #headings;
  #rows;

  /**
   * @param {{ settings: Record<string, number>[], baseline: number }} plan
   * @param {Measure[]} measures
   * @param {Order} order
   * @param {Actions} actions
   */
  constructor({ settings, baseline }, measures, order, { open, adopter, sorted }) {
    this.#measures = measures;
    this.#order = order;
    /** @type {{ key: string, name: string, help?: string }[]} */
    const columns = [{ key: "setting", name: t("Setting") }, ...COUNTS, ...measures];
    this.#headings = columns.map(({ key, name, help }) => {
      const sort = () => {
        this.#order = { key, by: this.#order.key === key ? -this.#order.by : -1 };
        sorted(this.#order);
        this.#arrange();
      };
      const button = h("button", { type: "button", title: help, onclick: sort }, name);
      return { key, cell: h("th", { scope: "col" }, button) };
    });
    this.#rows = settings.map((setting, at) => {
      const names = Object.entries(setting).map(([name, value]) => describe({ [name]: value }));
      const badge = at === baseline && h("span.lab-badge", t("baseline"));
      const figures = [...COUNTS, ...measures].map(() => h("td"));
      const onclick = () => open(Number(this.#summaries[at].worst));
      const worst = h("button.btn.quiet", { type: "button", onclick }, t("Open the worst"));
      const title = h(
        "th",
        { scope: "row" },
        names.map((name) => h("span.lab-name", name)),
        badge,
      );
      return { figures, worst, element: h("tr", title, figures, h("td", worst, adopter(at))) };
    });
    const head = h("thead", h("tr", ...this.#headings.map(({ cell }) => cell), h("td")));
    const region = { tabindex: 0, role: "group", "aria-label": t("Results") };
    this.element = h(".lab-table", region, h("table", head, this.#body));
    this.show([]);
  }

  /** @param {Figures[]} summaries */
  show(summaries) {
    this.#summaries = summaries;
    for (const [at, { figures, worst }] of this.#rows.entries()) {
      const summary = summaries[at];
      for (const [column, { key }] of COUNTS.entries()) {
        fill(figures[column], summary?.replies ? `${summary[key]} / ${summary.replies}` : DASH);
        figures[column].classList.toggle("warn", Boolean(summary?.[key]));
      }
      for (const [column, measure] of this.#measures.entries()) {
        fill(figures[COUNTS.length + column], written(measure, summary));
      }
      worst.hidden = summary?.worst == null;
    }
    this.#arrange();
  }

  #arrange() {
    const { key, by } = this.#order;
    for (const heading of this.#headings) {
      heading.cell.ariaSort = heading.key === key ? (by > 0 ? "ascending" : "descending") : null;
    }
    /** @param {number} at */
    const rank = (at) => (key === "setting" ? at : (this.#summaries[at]?.[key] ?? -Infinity));
    const order = [...this.#rows.keys()].sort((a, b) => by * (rank(a) - rank(b) || 0));
    const rows = order.map((at) => this.#rows[at].element);
    if (rows.every((row, at) => row === this.#body.children[at])) return;
    const focused = /** @type {HTMLElement} */ (document.activeElement);
    fill(this.#body, rows);
    if (this.#body.contains(focused)) focused.focus({ preventScroll: true });
  }
}
