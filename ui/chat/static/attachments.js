// A file's chip, in the composer or on a message. It opens the text that the model is given.
import { attempt, copy, fill, h, icon, openDialog } from "../../static/dom.js";
import { models } from "../../static/models.js";
import { isPicture, thumbnail } from "../../static/pictures.js";
import { settings } from "../../static/settings.js";
import { t } from "../../static/text.js";
import { chat } from "./chat.js";

const SHOWN_CHARACTERS = 200_000;

/** @typedef {{ name: string, text: string }} File */
/** @typedef {import("../../static/pictures.js").Picture} Picture */
/** @typedef {{ tokens: number, exact: boolean } | null} Count */
/** @type {WeakMap<File, { model: string, count: Promise<Count> }>} */
const counted = new WeakMap();

/**
 * Its length for the chosen model. `words` is empty if that is not known.
 * @param {File} file
 */
async function lengthOf(file) {
  const { model } = settings;
  if (models.find(model)?.state !== "ready") return { words: "", tooLong: false };
  if (counted.get(file)?.model !== model) {
    const count = chat.ask("count_tokens", { model, text: file.text }).catch(() => null);
    counted.set(file, { model, count });
  }
  const count = await counted.get(file)?.count;
  if (!count) return { words: "", tooLong: false };
  const n = count.tokens.toLocaleString();
  return {
    words: count.exact ? t("{n} tokens", { n }) : t("about {n} tokens", { n }),
    tooLong: count.tokens >= (models.find(model)?.info?.context ?? Infinity),
  };
}

/** @param {File} file */
function show(file) {
  const about = h("p");
  const cut = file.text.length > SHOWN_CHARACTERS;
  openDialog(
    file.name,
    about,
    h("pre.td-verbatim", { tabindex: 0, dir: "auto" }, file.text.slice(0, SHOWN_CHARACTERS)),
    cut && h("p", t("Only its beginning is shown. Copy takes all of it.")),
    h(".td-dialog-actions", h("button.btn", { onclick: () => copy(file.text) }, t("Copy"))),
  );
  lengthOf(file).then(({ words, tooLong }) =>
    fill(about, [words, tooLong && t("more than the context holds")].filter(Boolean).join(" · ")),
  );
}

/**
 * @param {string} name
 * @param {() => unknown} onclick
 * @param {...unknown} more
 */
function chip(name, onclick, ...more) {
  const label = { "aria-label": t("Show {name}", { name }), title: name };
  const opener = h("button.td-chip-name", { onclick, ...label }, icon("file"), h("span", name));
  return h("span.td-chip", opener, ...more);
}

/**
 * @param {File | Picture} file
 * @param {HTMLElement} remove
 */
export function draftChip(file, remove) {
  if (isPicture(file)) return thumbnail(file, remove);
  const length = h("small");
  const element = chip(file.name, () => show(file), length, remove);
  element.recount = async () => {
    const { words, tooLong } = await lengthOf(file);
    length.textContent = words;
    length.title = tooLong ? t("more than the context holds") : "";
    length.classList.toggle("td-too-long", tooLong);
  };
  element.recount();
  return element;
}

/**
 * A message that is still being sent has no id, and then the file is at hand.
 * @param {File | Picture | string} file
 * @param {string | undefined} message
 * @param {number} index
 */
export function sentChip(file, message, index) {
  if (isPicture(file)) return thumbnail(file);
  if (typeof file !== "string") return chip(file.name, () => show(file));
  if (!message) return h("span.td-chip", icon("file"), h("span", file));
  return chip(
    file,
    attempt(async () => {
      const sent = await chat.ask("attached", { message, index });
      if (!document.querySelector("dialog[open]")) show(sent); // a double click asks twice
    }),
  );
}

/** @param {string} name */
export function readingChip(name) {
  return h("span.td-chip", { role: "status" }, h("span", name), h("small", t("Reading…")));
}
