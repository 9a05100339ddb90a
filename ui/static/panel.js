// Ties the side panel's Gradio controls to `settings`, which holds the values. See ui/panel.py.
import { formOf } from "./forms.js";
import { settings } from "./settings.js";
import { t } from "./text.js";
import { effortChoices, thinkingChoices } from "./thinking.js";

/** @typedef {{ value: any, info?: string, choices?: string[][], interactive?: boolean, visible?: boolean }} Props */

/** @type {string[]} */
const PERSONAS = tokendial.data.personas;
/** @type {string[]} */
let names = [];
/**
 * What each control has now. Only changes are sent, so one in someone's hand is left alone.
 * @type {Record<string, Record<string, any>>}
 */
const showing = {};

/**
 * @param {object} widget
 * @param {{ controls: string[], texts: string[] }} widget.props A text box has the id `td-NAME`.
 * @param {(event: string) => void} widget.trigger
 */
export function mount({ props, trigger }) {
  names = props.controls;
  for (const name of names) showing[name] = {};
  settings.on("change", () => trigger("submit"));
  trigger("submit");
  document.addEventListener("input", (event) => {
    const box = /** @type {HTMLTextAreaElement} */ (event.target);
    const name = props.texts.find((text) => box.closest(`#td-${text}`));
    if (name) edited(name, box.value);
  });
}

/** One update for each control. */
export function updates() {
  const all = wanted();
  return names.map((name) => {
    const changed = Object.entries(all[name]).filter(
      ([prop, value]) => JSON.stringify(value) !== JSON.stringify(showing[name][prop]),
    );
    showing[name] = all[name];
    return { __type__: "update", ...structuredClone(Object.fromEntries(changed)) };
  });
}

/**
 * @param {string} name
 * @param {any} value
 */
export function edited(name, value) {
  const known = JSON.stringify(value) === JSON.stringify(showing[name].value);
  if (known || value == null) return; // a menu was only left, or a number is half typed
  showing[name].value = JSON.parse(JSON.stringify(value));
  if (name === "persona") choosePersona(PERSONAS[value]);
  else if (name in settings.value) settings.apply({ [name]: value });
  else settings.move(name, showing[name].value);
}

/** @param {string} system */
function choosePersona(system) {
  if (PERSONAS.includes(settings.system) || !settings.system) settings.apply({ system });
  else settings.replace({ system }, t("The persona has replaced your system prompt."));
}

/** @returns {Record<string, Props>} */
function wanted() {
  const { system, start, schema, form, own_tools } = settings.value;
  const { feature, help, ...box } = formOf(form);
  const { info } = settings;
  /** @type {(name: string, help: string) => object} */
  const offer = (name, help) => ({
    interactive: !info?.why_not[name],
    info: info?.why_not[name] ? t(info.why_not[name]) : help,
  });
  const dials = settings.schema.map((/** @type {any} */ dial) => [
    dial.name,
    { value: settings.shown(dial), ...offer(dial.name, helpFor(dial, info?.reply_limit)) },
  ]);
  // Two personas may have one prompt, so the one on show stays for as long as it fits.
  const persona = [showing.persona.value, ...PERSONAS.keys()].find((at) => PERSONAS[at] === system);
  return {
    persona: { value: persona ?? null },
    system: { value: system },
    ...thinkingControls(),
    start: { value: start, ...offer("reply_start", t("The model carries on from these words.")) },
    form: { value: form },
    schema: { value: schema, ...box, ...offer(feature, help) },
    own_tools: {
      value: own_tools,
      ...offer("tools", t("Define a tool in JSON. When the model calls it, you type its result.")),
    },
    ...Object.fromEntries(dials),
  };
}

/** @returns {Record<string, Props>} */
function thinkingControls() {
  const { thinking, effort, budget } = settings.value;
  const offered = thinkingChoices(settings.info, thinking);
  return {
    thinking: { value: offered.on, visible: offered.hasSwitch },
    effort: {
      choices: effortChoices(offered.efforts).map(([value, label]) => [label, value]),
      value: offered.efforts.includes(effort) ? effort : "",
      visible: offered.efforts.length > 0,
    },
    budget: {
      value: budget,
      info: t("The most tokens that the model may think for. 0 is no limit."),
      visible: offered.hasBudget,
    },
  };
}

/**
 * @param {{ kind: string, help: string }} dial
 * @param {number | null} [limit] The app's own limit on a reply.
 */
function helpFor({ kind, help }, limit) {
  if (kind !== "limit" || !limit) return t(help);
  return t("The longest reply. This app allows {limit} tokens, which 0 also means.", { limit });
}
