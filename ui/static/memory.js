// What this browser remembers. An iframe may block storage; then it lasts until the page closes.
import { account } from "./account.js";

const fallback = new Map();

export const saved = {
  get(key) {
    try {
      return JSON.parse(localStorage.getItem(`tokendial.${key}`)) ?? fallback.get(key);
    } catch {
      return fallback.get(key);
    }
  },

  set(key, value) {
    if (account.ended) return value; // the storage is someone else's now
    fallback.set(key, value);
    try {
      localStorage.setItem(`tokendial.${key}`, JSON.stringify(value));
    } catch {
      saved.lasts = false;
    }
    return value;
  },

  lasts: true,
};

account.claim(saved);

export function randomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
