// A source of dials has `get()`, `set(dials)` and `on("change", listener)`.
import { h } from "../../static/dom.js";
import { models } from "../../static/models.js";
import { settings } from "../../static/settings.js";
import { t } from "../../static/text.js";
import { dialOf } from "./words.js";

export const chatDials = {
  offer: t("Try the panel’s dials"),
  get info() {
    return models.find(settings.value.model)?.info;
  },
  get: () => settings.dials(),
  set: (dials) => settings.apply({ dials }),
  on: (name, listener) => settings.on(name, listener),
};

/** One dial. `oninput` follows the drag, and `onchange` comes when it is let go. */
export function slider(name, value, { oninput, onchange = () => {}, extra = null, reason = "" }) {
  const { label, help, slider: [min, max, step] } = dialOf(name);
  const shared = { step, disabled: Boolean(reason), "aria-label": t(label) };
  const range = h("input", { type: "range", min, max, ...shared });
  const number = h("input.lab-number", { type: "number", ...shared });
  const element = h(".lab-slider", { "data-dial": name },
    h("span.lab-slider-name", t(label)), number, extra, range, h("small", t(reason || help)));

  element.show = (shown, except) => {
    for (const input of [range, number]) if (input !== except) input.value = shown;
    range.style.setProperty("--filled", `${(100 * (range.value - min)) / (max - min)}%`);
  };
  for (const input of [range, number]) {
    input.oninput = () => {
      if (input.value === "") return;
      element.show(input.value, input);
      oninput(Number(input.value));
    };
    input.onchange = onchange;
  }
  element.show(value);
  return element;
}
