// Words that no stored message has yet. They outlast a reload and a refusal.
import { kept } from "../../static/tab-memory.js";

class Shelf {
  #key;

  /** @param {string} key */
  constructor(key) {
    this.#key = key;
  }

  /** @returns {[string, any][]} */
  all() {
    return Object.entries(kept.get(this.#key) ?? {});
  }

  /** @param {string} id */
  get(id) {
    return kept.get(this.#key)?.[id];
  }

  /**
   * @param {string} id
   * @param {unknown} value
   */
  put(id, value) {
    kept.set(this.#key, { ...kept.get(this.#key), [id]: value });
  }

  /** @param {string} id */
  take(id) {
    const { [id]: value, ...rest } = kept.get(this.#key) ?? {};
    if (value !== undefined) kept.set(this.#key, rest);
    return value;
  }
}

/** What was asked of each run, until the engine accepts it. */
export const outbox = new Shelf("outbox");
/** The text in each message's open edit box. */
export const edits = new Shelf("edits");
