// What this browser remembers. An iframe may block storage; then it lasts until the page closes.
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

export function randomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
