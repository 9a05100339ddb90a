// Keys that work anywhere in the Chat tab, and the dialog that lists them.
import { h, openDialog } from "../../static/dom.js";
import { t } from "../../static/text.js";
import { chat } from "./chat.js";
import { toggle, uncover } from "./drawers.js";

const MOD = /Mac|iPhone|iPad/.test(navigator.platform) ? "⌘" : "Ctrl";
const LISTED = [
  ["Enter", "Send"],
  ["Shift Enter", "New line"],
  ["Esc", "Stop"],
  ["↑", "Edit your last message"],
  [`${MOD} Shift Enter`, "Retry"],
  [`${MOD} Shift O`, "New chat"],
  [`${MOD === "⌘" ? "⌥" : "Alt"} Z`, "Take back"],
  [`${MOD} K`, "Search conversations"],
  [`${MOD} /`, "Keyboard shortcuts"],
];

export function listShortcuts() {
  openDialog(t("Keyboard shortcuts"), h("dl.td-shortcuts", LISTED.map(([keys, action]) =>
    h("div", h("dt", t(action)), h("dd", keys.split(" ").map((key) => h("kbd", key)))))));
}

function findConversation() {
  toggle("sidebar", true);
  document.querySelector(".td-search input").focus();
}

export function listenForShortcuts(room) {
  const actions = {
    escape: () => uncover() || chat.stop(),
    "mod+shift+enter": () => (chat.last?.parent || chat.last?.role === "user") && chat.retry(chat.last),
    "mod+shift+o": () => chat.startNew(),
    "mod+k": findConversation,
    "mod+/": listShortcuts,
    "mod+shift+/": listShortcuts, // on layouts where the slash needs Shift
  };
  document.addEventListener("keydown", (event) => {
    const elsewhere = !room.offsetParent || document.querySelector("dialog[open]");
    if (elsewhere || event.isComposing || event.defaultPrevented || !event.key) return;
    if (event.key === "Escape" && event.target.type === "search" && event.target.value) return; // it clears the box
    const held = [(event.ctrlKey || event.metaKey) && "mod", event.shiftKey && "shift"];
    const name = [...held.filter(Boolean), event.key.toLowerCase()].join("+");
    if (!Object.hasOwn(actions, name)) return;
    event.preventDefault();
    actions[name]();
  });
}
