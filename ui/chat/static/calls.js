// A reply's tool calls, as cards. One that waits offers to run it, deny it, or type its result.
import { fill, h, icon, isEnter } from "../../static/dom.js";
import { t } from "../../static/text.js";
import { chat } from "./chat.js";
import { toolbox } from "./toolbox.js";
import { edits } from "./unsent.js";

/**
 * @typedef {object} Call As `CallRecord` in storage/conversations/tree.py.
 * @property {string} name
 * @property {string} arguments
 * @property {keyof typeof STATES} state
 * @property {string} result
 * @property {boolean} by_hand
 */
/** @typedef {{ id: string, calls: Call[] }} Message */

const STATES = {
  writing: "Cut off",
  waiting: "Not run",
  running: "Interrupted",
  done: "Done",
  typed: "Typed by hand",
  failed: "Failed",
  denied: "Denied",
  stopped: "Stopped",
};
const WHILE_BUSY = { writing: "Writing…", waiting: "Waiting", running: "Running…" };

/**
 * @param {Message} message
 * @param {boolean} last Whether the conversation ends with it.
 */
export function cards(message, last) {
  return message.calls.map((call, index) => {
    const asks = last && !chat.busy && call.state === "waiting";
    const live = last && chat.busy && /** @type {any} */ (WHILE_BUSY)[call.state];
    const state = t(asks ? "Waiting for you" : live || STATES[call.state]);
    const label = t("Call of {name}", call);
    return h(
      "section.td-call",
      { "aria-label": label, "data-state": call.state, "data-asks": asks, tabindex: -1 },
      h("header", icon("tool"), h("code", call.name), h("span", state)),
      verbatim(call.arguments, t("Arguments")),
      call.result && verbatim(call.result, t("Result")),
      asks && question(message, call, index),
    );
  });
}

/**
 * Whether the model has results that it has not yet answered.
 * @param {Message} message
 */
export const canGoOn = ({ calls }) =>
  calls.length > 0 && calls.every(({ state }) => state !== "waiting" && state !== "writing");

/**
 * Never reformatted, and with invisible characters spelt out: it is what will run.
 * @param {string} text
 * @param {string} label
 */
function verbatim(text, label) {
  const spelt = (/** @type {string} */ c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const shown = text.replace(/[\u202a-\u202e\u2066-\u2069]/g, spelt);
  return h(".td-call-part", h("small", label), h("pre", { tabindex: 0, dir: "ltr" }, shown));
}

/**
 * @param {Message} message
 * @param {Call} call
 * @param {number} index
 */
function question(message, call, index) {
  const key = `${message.id} ${index}`;
  const element = h(".td-call-ask");
  /** @param {string} action */
  const decide = (action, result = "") => chat.decide(message, { index, action, result });
  const runs = !call.by_hand && toolbox.has(call.name);
  const deny = h("button.btn", { onclick: () => decide("deny") }, t("Deny"));
  const run = runs && h("button.btn", { onclick: () => decide("run") }, t("Run"));

  function askForResult() {
    const oninput = () => edits.put(key, area.value);
    const attributes = { rows: 2, "aria-label": t("Result"), value: edits.get(key), oninput };
    const area = h("textarea.field", {
      ...attributes,
      placeholder: t("What does the tool answer?"),
    });
    const onclick = () => decide("type", area.value);
    area.onkeydown = (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Escape" && run) {
        event.stopPropagation();
        offerToRun().focus();
      }
      if (!isEnter(event) || event.shiftKey || matchMedia("(pointer: coarse)").matches) return;
      event.preventDefault();
      onclick();
    };
    if (run) run.classList.remove("primary");
    fill(element, area, h("button.btn.primary", { onclick }, t("Send the result")), run, deny);
    return area;
  }

  function offerToRun() {
    const onclick = () => askForResult().focus();
    const byHand = h("button.btn.quiet", { onclick }, t("Type the result"));
    if (run) run.classList.add("primary");
    fill(element, run, deny, byHand);
    return byHand;
  }

  if (!run || edits.get(key) != null) askForResult();
  else offerToRun();
  return element;
}
