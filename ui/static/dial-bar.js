// The heading and the presets above the chat's dials.
import { presetBar } from "../lab/static/presets.js";
import { fill, h } from "./dom.js";
import { settings } from "./settings.js";
import { t } from "./text.js";

export function mount({ element }) {
  fill(element, h(".td-dial-bar",
    h("h3", t("Sampling")),
    h("button.btn.quiet", { onclick: () => settings.reset() }, t("Reset dials"))),
  presetBar());
}
