// The top of the settings panel.
import { fill, h } from "../../static/dom.js";
import { t } from "../../static/text.js";
import { closeButton } from "./drawers.js";

export function mount({ element }) {
  fill(element, h(".td-panel-head", h("h2", t("Settings")), closeButton()));
}
