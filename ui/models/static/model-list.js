// The selector's list: a row for each model, with its engines as a choice on that row.
import { arrange } from "../../static/arrange.js";
import { fill, h, iconButton } from "../../static/dom.js";
import { t, tError } from "../../static/text.js";
import { bestEngine, bySource, isUsable } from "./engines.js";

/** @typedef {import("./engines.js").Listing} Listing */
/**
 * @typedef {object} Actions
 * @property {(listing: Listing) => void} choose
 * @property {(listing: Listing) => void} configure
 * @property {(all: Listing[]) => void} remove
 */

/** Its buttons stay the same elements while progress is redrawn, so no click or focus is lost. */
export class ModelList {
  /** @type {HTMLElement} */
  element = h("ul.td-models");
  /** @type {Map<string, Row>} */
  #rows = new Map();
  #actions;

  /** @param {Actions} actions */
  constructor(actions) {
    this.#actions = actions;
  }

  /**
   * @param {Listing[]} listings
   * @param {string} current The id of the chosen one.
   */
  show(listings, current) {
    const hadFocus = this.element.contains(document.activeElement);
    const models = [...bySource(listings)].map(([source, engines]) => {
      const row = this.#rows.get(source) ?? new Row(this.#actions);
      const { name } = engines[0];
      const ambiguous = listings.some((other) => other.name === name && other.source !== source);
      row.show(ambiguous ? source : name, engines, current);
      return /** @type {const} */ ([source, row]);
    });
    this.#rows = new Map(models);
    arrange(
      this.element,
      models.map(([, row]) => row.element),
    );
    if (hadFocus && !this.element.contains(document.activeElement)) this.focus();
  }

  focus() {
    const chosen = this.element.querySelector("[data-model][aria-current=true]");
    /** @type {HTMLElement | null} */ (chosen ?? this.element.querySelector("button"))?.focus();
  }
}

class Row {
  #name = h("button.td-model-name");
  #configure = iconButton("dials", "");
  #remove = iconButton("minus", "");
  #engines = h(".td-engines", { role: "group" });
  #reasons = h(".td-reasons", { "aria-live": "polite" });
  /** @type {HTMLElement} */
  element = h(
    "li.td-model",
    this.#name,
    this.#configure,
    this.#remove,
    this.#engines,
    this.#reasons,
  );
  /** @type {Map<string, HTMLElement>} */
  #buttons = new Map();
  #actions;

  /** @param {Actions} actions */
  constructor(actions) {
    this.#actions = actions;
  }

  /**
   * @param {string} name
   * @param {Listing[]} engines
   * @param {string} current
   */
  show(name, engines, current) {
    const best = bestEngine(engines, current);
    this.element.classList.toggle(
      "td-chosen",
      engines.some(({ id }) => id === current),
    );
    fill(this.#name, h("strong", name));
    this.#name.title = engines[0].source;
    this.#name.ariaDisabled = String(!best);
    this.#name.onclick = () => best && this.#actions.choose(best);

    this.#configure.hidden = !engines[0].configurable;
    this.#configure.title = this.#configure.ariaLabel = t("Settings of {name}", { name });
    this.#configure.onclick = () => this.#actions.configure(best ?? engines[0]);

    const removable = engines.filter((listing) => listing.removable);
    const some = removable.length < engines.length;
    const what = some ? `${name} (${removable.map(({ engine }) => engine).join(", ")})` : name;
    this.#remove.hidden = !removable.length;
    this.#remove.title = this.#remove.ariaLabel = t("Remove {name}", { name: what });
    this.#remove.onclick = () => this.#actions.remove(removable);

    this.#engines.ariaLabel = t("Engines for {name}", { name });
    this.#buttons = new Map(engines.map((one) => [one.id, this.#button(one, current)]));
    arrange(this.#engines, [...this.#buttons.values()]);
    this.#showReasons(engines);
  }

  /**
   * @param {Listing} listing
   * @param {string} current
   */
  #button(listing, current) {
    const { id, engine } = listing;
    const button = this.#buttons.get(id) ?? h("button.td-engine-choice", { "data-model": id });
    button.ariaCurrent = String(id === current);
    button.ariaDisabled = String(!isUsable(listing));
    button.onclick = () => isUsable(listing) && this.#actions.choose(listing);
    const words = [h("span.td-engine", engine), " ", h("span.td-state", stateOf(listing))];
    fill(button, dot(listing), words, progressOf(listing));
    return button;
  }

  /** @param {Listing[]} engines */
  #showReasons(engines) {
    const reasons = engines
      .filter(({ state, detail }) => detail && state !== "loading")
      .map(({ engine, detail }) => `${engine}: ${tError(detail)}`);
    if (reasons.join("") === this.#reasons.textContent) return; // or it is read aloud again
    fill(
      this.#reasons,
      reasons.map((reason) => h("p.td-reason", reason)),
    );
  }
}

/** @param {Listing} listing */
export function stateOf({ state, detail, fraction, on_disk: onDisk, source }) {
  const share = fraction == null ? "…" : ` ${Math.round(fraction * 100)}%`;
  if (state === "loading") return t(detail) + share;
  if (state === "ready") return t("Loaded");
  if (state === "failed") return t("Failed");
  if (state === "building") return t("Building");
  if (state === "unavailable") return t("Unavailable");
  if (source.includes("://")) return t("Remote");
  return onDisk ? t("On disk") : t("To download or convert");
}

/** @param {Listing} listing */
export const dot = ({ state }) => h("span.td-dot", { "data-state": state });

/** @param {Listing} listing */
export function progressOf({ state, fraction }) {
  const known = fraction == null ? {} : { value: fraction };
  return state === "loading" && h("progress", { "aria-hidden": true, ...known });
}
