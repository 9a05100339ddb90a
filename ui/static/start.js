// What the page does on loading, whichever tab is first.
import { chat } from "../chat/static/chat.js";
import { resumeLab } from "../lab/static/lab.js";
import { followLink } from "../lab/static/presets.js";
import { connection } from "./connection.js";
import { attempt, showTab } from "./dom.js";
import { models } from "./models.js";
import { kept } from "./tab-memory.js";
import { t } from "./text.js";
import { remark, takeBackLatest } from "./toasts.js";
import { insist, whoami } from "./wire.js";

/** A shorter cut passes without a word. */
const QUIET_MS = 700;

/** Resolves once the models are listed, and the tab is back as it was left. */
export const started = (async () => {
  await attempt(() => insist(() => models.refresh()))();
  showTab(kept.get("tab"));
  resumeLab();
  await attempt(() => insist(() => chat.resume()))();
  await attempt(followLink)();
  await whoami;
})();

export function mount() {
  document.addEventListener("click", ignoreSecondClick, { capture: true });
  document.addEventListener("keydown", takeBackByKey);
  document.addEventListener("beforeinput", acceptDecimalComma);
  addEventListener("pagehide", rememberTab);
  connection.addEventListener("lost", sayLost);
  connection.addEventListener("back", () => models.refresh().catch(() => {}));
}

/**
 * The second click of a double one would land on whatever the first put there, such as Stop.
 * @param {MouseEvent} event
 */
function ignoreSecondClick(event) {
  const button = /** @type {Element} */ (event.target).closest("#tokendial button");
  if (event.detail < 2 || !button || button.closest("[data-repeats], .td-own-tab")) return;
  event.preventDefault();
  event.stopPropagation();
}

/** @param {KeyboardEvent} event */
function takeBackByKey(event) {
  if (event.altKey && event.code === "KeyZ" && takeBackLatest()) event.preventDefault();
}

/**
 * A number box would drop the comma of "0,5", and then take 5.
 * @param {InputEvent} event
 */
function acceptDecimalComma(event) {
  const box = /** @type {HTMLInputElement} */ (event.target);
  if (box.type !== "number" || Number.isInteger(Number(box.step)) || event.data !== ",") return;
  event.preventDefault();
  document.execCommand("insertText", false, "."); // a number box has no `setRangeText`
}

function rememberTab() {
  const selected = document.querySelector("#td-tabs [role=tab][aria-selected=true]");
  kept.set("tab", selected?.getAttribute("data-tab-id"));
}

function sayLost() {
  /** @type {Element | undefined} */
  let note;
  const say = () => {
    note = remark(t("The connection to the app was lost. Trying again…"), "td-offline");
  };
  const timer = setTimeout(say, QUIET_MS);
  const unsay = () => {
    clearTimeout(timer);
    note?.remove();
  };
  connection.addEventListener("back", unsay, { once: true });
}
