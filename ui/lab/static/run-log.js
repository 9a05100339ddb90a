// Which runs a bench would have to follow again after a reload.

/** @typedef {{ id: string, note: unknown }} Entry */
/** @typedef {{ get(key: string): any, set(key: string, value: unknown): unknown }} Memory */

export class RunLog {
  #memory;
  #key;
  #most;

  /**
   * @param {Memory} memory
   * @param {string} key
   * @param {number} most How many results the bench holds at a time.
   */
  constructor(memory, key, most) {
    this.#memory = memory;
    this.#key = key;
    this.#most = most;
  }

  /** @returns {Entry[]} The oldest first. */
  get entries() {
    return this.#memory.get(this.#key) ?? [];
  }

  /**
   * The run may yet be refused, so it displaces nothing.
   * @param {Entry} entry
   */
  started(entry) {
    this.#memory.set(this.#key, [...this.entries, entry]);
  }

  /**
   * The run has something to show, in place of the oldest result.
   * @param {string} id
   */
  shown(id) {
    const { entries } = this;
    const surplus = entries.findIndex((entry) => entry.id === id) + 1 - this.#most;
    if (surplus > 0) this.#memory.set(this.#key, entries.slice(surplus));
  }

  /** @param {string} id */
  forget(id) {
    const others = this.entries.filter((entry) => entry.id !== id);
    this.#memory.set(this.#key, others);
  }
}
