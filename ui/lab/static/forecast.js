// The lens's last line: what its dials would do to the reply. Its buttons outlast a redraw.
import { fill, h } from "../../static/dom.js";
import { t } from "../../static/text.js";
import { chip } from "./words.js";

/** @typedef {{ text: string, label?: string, end?: boolean, forced?: boolean }} Step */
/** @typedef {{ tokens: Step[], constrained: boolean }} Trace */
/** @typedef {{ index: number, label: string, end: boolean }} Change */
/** @typedef {{ change: Change | null, window: [number, number], predicts: boolean }} Seen */

export class Forecast {
  #where = h("button.lab-link", { type: "button" });
  #text = h("span");
  #regenerate = h("button.btn.primary", { type: "button" }, t("Regenerate"));
  element = h(
    ".lab-forecast",
    { role: "status" },
    h("span", this.#where, this.#text),
    this.#regenerate,
  );

  /** @param {string} text */
  say(text) {
    fill(this.#text, text);
    this.#where.hidden = this.#regenerate.hidden = true;
    this.element.classList.remove("changes");
  }

  /**
   * @param {Trace} trace
   * @param {Seen} seen
   * @param {{ select: (index: number) => void, regenerate: ((index: number) => void) | null }} on
   */
  show(trace, seen, { select, regenerate }) {
    const { change } = seen;
    if (!change) return this.say(whyNoChange(trace, seen));
    const old = trace.tokens[change.index];
    const [start] = seen.window;
    fill(this.#where, t("First change at token {n}", { n: change.index + 1 }));
    fill(
      this.#text,
      [" ", chip(old.label ?? old.text, old.end), " → ", chip(change.label, change.end), " "],
      start > 0 && h("small", t("The lens sees nothing before token {n}.", { n: start + 1 })),
    );
    this.#where.onclick = () => select(change.index);
    this.#regenerate.onclick = () => regenerate?.(change.index);
    this.#where.hidden = false;
    this.#regenerate.hidden = !regenerate;
    this.element.classList.add("changes");
  }
}

/**
 * @param {Trace} trace
 * @param {Seen} seen
 * @returns {string}
 */
function whyNoChange({ tokens, constrained }, { window: [start, stop], predicts }) {
  if (constrained) {
    return t("A schema or a constraint shaped this reply too, so the dials alone predict nothing.");
  }
  if (tokens.every((step) => step.forced)) {
    return t("This text was given, not drawn, so no dial changes it.");
  }
  if (!predicts) {
    return t("Mirostat depends on every earlier draw, so the lens predicts nothing here.");
  }
  if (start > 0 || stop < tokens.length) {
    const ends = { first: start + 1, last: stop };
    return t(
      "These dials change no drawn token from {first} to {last}, which is all that the lens sees.",
      ends,
    );
  }
  if (tokens.some((step) => step.forced)) {
    return t("These dials change no drawn token. The underlined ones were given, not drawn.");
  }
  return t("With these dials, the same seed draws the same tokens.");
}
