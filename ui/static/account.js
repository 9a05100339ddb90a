// Whose tab this is. A browser's storage and cookie are shared by all who sign in to it in turn.

/**
 * What this browser remembers, as `memory.js` offers it.
 * @typedef {object} Memory
 * @property {(key: string) => unknown} get
 * @property {(key: string, value: unknown) => unknown} set
 */

/** What the next user of this browser must not find. */
const PRIVATE = ["draft", "conversation"];
const SIGNED_OUT = false;

/**
 * Dispatches "end", once, when the browser is no longer this user's. "handover" comes first if
 * they have signed out, or someone else has signed in.
 */
export class Account extends EventTarget {
  ended = false;
  #id;
  #marker;

  /**
   * @param {string} name Who the page was served to, or "" where nobody has a name.
   * @param {string} app The app's address, since one site may mount several.
   */
  constructor(name, app) {
    super();
    this.name = name;
    this.#id = name.toLowerCase();
    this.#marker = `user at ${app}`;
  }

  /**
   * Takes the browser over, forgetting what another user had typed or opened.
   * @param {Memory} memory
   */
  claim(memory) {
    if (!this.#holds(memory)) this.#handOver(memory, this.#id);
  }

  /**
   * Ends this tab if another has signed out, or has signed in as someone else.
   * @param {Memory} memory
   */
  check(memory) {
    if (!this.#holds(memory)) this.#leave();
  }

  /** @param {Memory} memory */
  signOut(memory) {
    this.#handOver(memory, SIGNED_OUT);
    this.#leave();
  }

  end() {
    if (this.ended) return;
    this.ended = true;
    this.dispatchEvent(new Event("end"));
  }

  /**
   * Where to remember something that stays for this user, and is not shown to the next.
   * @param {string} key
   */
  own(key) {
    return this.#id ? `${key} of ${this.#id}` : key;
  }

  #leave() {
    this.dispatchEvent(new Event("handover"));
    this.end();
  }

  /** @param {Memory} memory */
  #holds(memory) {
    return (memory.get(this.#marker) ?? "") === this.#id;
  }

  /**
   * @param {Memory} memory
   * @param {string | false} holder
   */
  #handOver(memory, holder) {
    for (const key of PRIVATE) memory.set(key, "");
    memory.set(this.#marker, holder);
  }
}

const page = /** @type {{ username?: string | null, root?: string } | undefined} */ (
  Reflect.get(globalThis, "gradio_config")
);

export const account = new Account(page?.username ?? "", page?.root ?? "");
