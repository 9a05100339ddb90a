// How the lab writes numbers, tokens and dials.
import { h } from "../../static/dom.js";
import { settings } from "../../static/settings.js";
import { t } from "../../static/text.js";

export const DASH = "–";

/** A chance, with as many digits as say something, and never rounded to 0% or 100%. */
export function percent(chance) {
  if (chance <= 0 || chance >= 1) return chance > 0 ? "100%" : "0%";
  if (chance < 0.0001) return "<0.01%";
  if (chance > 0.999) return ">99.9%";
  return `${(100 * chance).toFixed(chance < 0.01 ? 2 : 1)}%`;
}

export const share = (value) => `${Math.round(100 * value)}%`;

/** A token with its spaces and line ends made visible. */
export function chip(label, end = false) {
  if (end) return h("span.lab-chip.end", { title: label }, t("end"));
  const visible = label.replaceAll(" ", "·").replaceAll("\n", "↵").replaceAll("\t", "⇥");
  return h("span.lab-chip", visible || "∅");
}

export function bar(chance, kind) {
  return h(`span.lab-bar.${kind}`,
    h("span.lab-track", h("i", { style: `width: ${100 * chance}%` })),
    h("span.lab-figure", percent(chance)));
}

export const dialOf = (name) => settings.schema.find((dial) => dial.name === name);
export const dialName = (name) => t(dialOf(name)?.label ?? name);

/** `{top_p: 0.9, temperature: 1}` as "Top-p 0.9 · Temperature 1". */
export function describe(dials) {
  return Object.entries(dials).map(([name, value]) => `${dialName(name)} ${dialValue(value)}`).join(" · ");
}

export function dialValue(value) {
  if (typeof value === "boolean") return value ? t("on") : t("off");
  if (typeof value !== "object") return String(value);
  const items = Array.isArray(value) ? value.map((item) => JSON.stringify(item)) : Object.entries(value).map((pair) => pair.join(": "));
  return items.join(", ") || t("off");
}

export function field(label, ...children) {
  return h("label.lab-field", h("span", label), children);
}

/** `options` are pairs of value and text. */
export function select(options, value, onchange, attributes = {}) {
  return h("select.field", { ...attributes, value, onchange: (event) => onchange(event.target.value) },
    options.map(([key, text]) => h("option", { value: key }, text)));
}

/** A row of buttons of which one is pressed. */
export function segments(label, options, value, onchange) {
  const buttons = options.map(([key, text]) => h("button", {
    type: "button",
    "aria-pressed": key === value,
    onclick: (event) => {
      for (const button of buttons) button.ariaPressed = button === event.currentTarget;
      onchange(key);
    },
  }, text));
  return h(".lab-segments", { role: "group", "aria-label": label }, buttons);
}

/** A button that asks for a file. */
export function fileButton(text, accept, onfile) {
  const input = h("input", { type: "file", accept, hidden: true });
  input.onchange = async () => {
    if (input.files.length) await onfile(input.files[0]);
    input.value = "";
  };
  return h("span", h("button.btn", { type: "button", onclick: () => input.click() }, text), input);
}

export const notes = (texts) => texts.map((text) => h("p.lab-note", t(text)));
