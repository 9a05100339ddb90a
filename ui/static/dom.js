// Building blocks for widgets. Strings become text nodes, so nobody's text is ever markup.
import { icon } from "./icons.js";
import { t } from "./text.js";
import { placeToasts, toast, undoable } from "./toasts.js";

export { icon, toast, undoable };

const MAX_FILE_BYTES = 8_000_000;
const PROPERTIES = new Set(["value", "checked"]);

/** `h("button.btn.primary", {onclick, disabled}, "Run")`. The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  fill(element, ...children);
  for (const [name, value] of Object.entries(attributes)) {
    // As a property, a handler that happened to return false would cancel its event.
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value || null);
    else if (PROPERTIES.has(name)) element[name] = value ?? "";
    else if (value == null) continue;
    else if (name.startsWith("aria-")) element.setAttribute(name, value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

/** Replaces an element's children. Lists are flattened; false, null and "" are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
}

export function iconButton(name, label, onclick, attributes = {}) {
  const steps = name === "left" || name === "right";
  const named = { type: "button", title: label, "aria-label": label, onclick, "data-repeats": steps };
  return h("button.td-icon-button", { ...named, ...attributes }, icon(name));
}

export const root = () => document.getElementById("tokendial");

export function showTab(id) {
  root()?.querySelector(`[role=tab][data-tab-id="${id}"]`)?.click();
}

/** Wraps an action so that its failure is shown, not lost in the console. */
export function attempt(action) {
  return async (...args) => {
    try {
      return await action(...args);
    } catch (error) {
      toast(error.message);
    }
  };
}

export function openDialog(title, ...children) {
  const close = iconButton("close", t("Close"), () => dialog.close());
  const dialog = h("dialog.td-dialog", { "aria-label": title }, h(".td-dialog-body",
    h(".td-dialog-head", h("h2", title), close), children));
  dialog.addEventListener("close", () => {
    placeToasts();
    dialog.remove();
  });
  dialog.addEventListener("mousedown", (event) => {
    if (event.target !== dialog) return;
    event.preventDefault(); // the focus stays where it is, or goes back to the opener
    if (event.detail < 2) dialog.close();
  });
  root().appendChild(dialog).showModal();
  placeToasts();
  return dialog;
}

export async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // The clipboard API needs HTTPS or localhost, and an iframe's permission.
    const focused = document.activeElement;
    const area = h("textarea.td-hidden", { value: text });
    (document.querySelector("dialog[open]") ?? root()).appendChild(area).select();
    document.execCommand("copy");
    area.remove();
    focused?.focus();
  }
  toast(t("Copied"));
}

export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

/** A file's bytes in base64. The server works out its encoding. */
export function readFile(file, limit = MAX_FILE_BYTES) {
  return new Promise((resolve, reject) => {
    if (file.size > limit) {
      const sizes = { name: file.name, limit: limit / 1e6 };
      return reject(new Error(t("{name} is larger than the limit of {limit} MB.", sizes)));
    }
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",").at(-1).replace(/^data:.*/, ""));
    reader.onerror = () => reject(new Error(t("{name} could not be read.", { name: file.name })));
    reader.readAsDataURL(file);
  });
}

/** Whether a key press is Enter itself, and not the end of an IME composition. */
export function isEnter(event) {
  // Safari ends the composition first, and marks the key only by its code 229.
  return event.key === "Enter" && !event.isComposing && event.keyCode !== 229;
}
