// Offers to take a deletion back. They outlast a reload. See ui/chat/trash.py.
import { kept } from "../../static/tab-memory.js";
import { undoable } from "../../static/toasts.js";

/** The server holds a deletion for a minute, and an offer shows for a third of that. */
const RENEWABLE_MS = 40_000;

/** @typedef {{ words: string, receipt: string, time?: number }} Deletion */

/** @type {{ note: Element, deletion: Deletion }[]} */
let offers = [];
const onShow = () => offers.filter(({ note }) => note.isConnected);

/**
 * @param {Deletion} deletion
 * @param {() => unknown} putBack
 */
export function offerBack(deletion, putBack) {
  const note = undoable(deletion.words, putBack);
  offers = [...onShow(), { note, deletion: { time: Date.now(), ...deletion } }];
}

/** @returns {Deletion[]} */
export function offeredBeforeReload() {
  /** @type {Required<Deletion>[]} */
  const deletions = kept.get("deletions") ?? [];
  kept.set("deletions", null);
  return deletions.filter(({ time }) => Date.now() - time < RENEWABLE_MS);
}

addEventListener("pagehide", () => {
  const deletions = onShow().map(({ deletion }) => deletion);
  kept.set("deletions", deletions);
});
