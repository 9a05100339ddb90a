// Short remarks. They stack, and show above an open dialog.
import { t } from "./text.js";

const UNDO_MS = 20_000;
const MOST = 4;
const stack = Object.assign(document.createElement("div"), { className: "td-toasts" });
/** @type {WeakMap<Element, () => void>} */
const undoers = new WeakMap();

/** All that is outside a modal dialog is out of reach, so the remarks move into it. */
export function placeToasts() {
  const dialog = [...document.querySelectorAll("#tokendial dialog[open]")].at(-1);
  const place = dialog ?? document.getElementById("tokendial");
  if (stack.parentElement !== place) place?.append(stack);
}

/**
 * Shows a remark until its element is removed.
 * @param {string} text
 * @param {string} className
 */
export function remark(text, className) {
  const note = Object.assign(document.createElement("div"), { className, role: "status" });
  note.append(Object.assign(document.createElement("span"), { textContent: text }));
  stack.append(note);
  for (const old of [...stack.querySelectorAll(".td-toast")].slice(0, -MOST)) old.remove();
  placeToasts();
  return note;
}

/** @param {string} text */
export function toast(text) {
  for (const old of stack.children) if (old.textContent === text) old.remove();
  const note = remark(text, "td-toast");
  note.addEventListener("click", () => note.remove());
  expire(note, 2000 + 50 * text.length);
}

/**
 * Says what was just done, and offers to take it back.
 * @param {string} text
 * @param {() => unknown} takeBack
 */
export function undoable(text, takeBack) {
  const note = remark(text, "td-toast");
  const button = note.appendChild(document.createElement("button"));
  button.textContent = t("Take back");
  async function undo() {
    note.remove();
    try {
      await takeBack();
    } catch (error) {
      toast(/** @type {Error} */ (error).message);
    }
  }
  undoers.set(note, undo);
  note.addEventListener("click", (event) => (event.target === button ? undo() : note.remove()));
  expire(note, UNDO_MS);
  return note;
}

/** Presses the newest "Take back". Returns whether there was one. */
export function takeBackLatest() {
  const undo = [...stack.children].map((note) => undoers.get(note)).findLast(Boolean);
  undo?.();
  return Boolean(undo);
}

/**
 * @param {Element} note
 * @param {number} ms
 */
function expire(note, ms) {
  const inUse = () => note.matches(":hover, :focus-within");
  setTimeout(() => (inUse() ? expire(note, 1000) : note.remove()), ms);
}
