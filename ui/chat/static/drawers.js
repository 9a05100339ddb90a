// The two side panels. On a wide screen they stand beside the chat; on a narrow one, over it.
import { h, iconButton } from "../../static/dom.js";
import { saved } from "../../static/memory.js";
import { t } from "../../static/text.js";

const ROOM_FOR = {
  sidebar: matchMedia("(min-width: 1200px)"),
  settings: matchMedia("(min-width: 900px)"),
};
const buttons = {};
const tab = () => document.getElementById("td-chat-tab");
const isOpen = (name) => tab()?.hasAttribute(`data-${name}`);

function show(name, open) {
  tab()?.toggleAttribute(`data-${name}`, open);
  buttons[name]?.setAttribute("aria-expanded", open);
}

export function toggle(name, open = !isOpen(name)) {
  if (ROOM_FOR[name].matches) saved.set(name, open);
  show(name, open);
  if (open && !ROOM_FOR[name].matches) document.querySelector(`#td-${name} button`)?.focus();
}

/** Closes whichever panel covers the chat. Returns whether one did. */
export function uncover() {
  const covering = Object.keys(ROOM_FOR).filter((name) => !ROOM_FOR[name].matches && isOpen(name));
  for (const name of covering) {
    show(name, false);
    buttons[name].focus();
  }
  return covering.length > 0;
}

export function drawerButton(name, symbol, label) {
  buttons[name] = iconButton(symbol, label, () => toggle(name), { "aria-controls": `td-${name}` });
  const fit = () => show(name, ROOM_FOR[name].matches && (saved.get(name) ?? true));
  ROOM_FOR[name].addEventListener("change", fit);
  fit();
  return buttons[name];
}

export const closeButton = () => iconButton("close", t("Close"), uncover, { "data-closer": true });
export const scrim = () => h(".td-scrim", { onclick: uncover });
