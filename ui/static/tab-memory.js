// What a visitor has typed or set. It survives a reload, for this tab and this user only.
import { account } from "./account.js";

const PREFIX = `tokendial at ${window.gradio_config.root} `;
/**
 * All that was set, since an iframe may block storage and a large value may not fit.
 * @type {Map<string, any>}
 */
const held = new Map();

export const kept = {
  /** @param {string} key */
  get(key) {
    if (held.has(key)) return held.get(key);
    try {
      return JSON.parse(sessionStorage.getItem(PREFIX + key) ?? "null") ?? undefined;
    } catch {
      return undefined;
    }
  },

  /**
   * @template T
   * @param {string} key
   * @param {T} value
   */
  set(key, value) {
    held.set(key, value);
    try {
      sessionStorage.removeItem(PREFIX + key); // an older value must not stand in for one too large
      if (value != null) sessionStorage.setItem(PREFIX + key, JSON.stringify(value));
    } catch {}
    return value;
  },

  /**
   * Whether the value under `key` would survive a reload.
   * @param {string} key
   */
  lasts(key) {
    try {
      return sessionStorage.getItem(PREFIX + key) !== null;
    } catch {
      return false;
    }
  },
};

function forget() {
  try {
    const ours = Object.keys(sessionStorage).filter((key) => key.startsWith(PREFIX));
    for (const key of ours) sessionStorage.removeItem(key);
  } catch {}
}

if (kept.get("user") !== account.name.toLowerCase()) forget();
kept.set("user", account.name.toLowerCase());
// A session that merely ran out keeps its work, for when the same user signs in again.
account.addEventListener("handover", forget);
