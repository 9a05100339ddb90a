// The dials that the lens works with: the reply's own, under those moved while it is open.

/** @typedef {Record<string, unknown>} Dials */

/** They end a reply, but change no token. */
const ENDINGS = ["max_tokens", "stop"];

export class LensDials {
  /** @type {Dials} A dial that was turned off is here, as undefined. */
  #moved = {};
  #own;
  #panel;
  #neutralOf;

  /**
   * @param {Dials} own The dials that drew the reply, with its seed.
   * @param {Dials} panel Those of the panel or form that the view is tied to, as they are now.
   * @param {(name: string) => unknown} neutralOf
   */
  constructor(own, panel, neutralOf) {
    this.#own = own;
    this.#panel = panel;
    this.#neutralOf = neutralOf;
  }

  /** @returns {Dials} */
  get value() {
    const dials = { ...this.#own, ...this.#moved, seed: this.#moved.seed ?? this.#own.seed };
    return Object.fromEntries(Object.entries(dials).filter(([, value]) => value != null));
  }

  /**
   * The dials that draw otherwise than the reply's own did.
   * @returns {Dials}
   */
  get changes() {
    const { value } = this;
    const names = this.#differences(value, this.#own).filter((name) => !ENDINGS.includes(name));
    return Object.fromEntries(names.map((name) => [name, value[name] ?? this.#neutralOf(name)]));
  }

  /** Whether the panel's dials would draw otherwise than these. */
  get panelDiffers() {
    const { value } = this;
    const panel = { ...this.#panel, seed: this.#panel.seed ?? value.seed };
    return this.#differences(value, panel).some((name) => !ENDINGS.includes(name));
  }

  /**
   * @param {string} name
   * @param {unknown} value
   */
  move(name, value) {
    this.#moved[name] = value;
  }

  /**
   * Takes note of the panel's dials.
   * @param {Dials} panel
   * @param {boolean} byHand False if they only followed a change of model.
   */
  follow(panel, byHand) {
    for (const name of byHand ? this.#differences(panel, this.#panel) : []) {
      this.move(name, panel[name]);
    }
    this.#panel = panel;
  }

  tryPanel() {
    this.reset();
    for (const name of this.#differences(this.#panel, this.#own)) {
      this.move(name, this.#panel[name]);
    }
  }

  reset() {
    this.#moved = {};
  }

  /**
   * @param {Dials} a
   * @param {Dials} b
   */
  #differences(a, b) {
    /** @type {(dials: Dials, name: string) => string} */
    const read = (dials, name) => JSON.stringify(dials[name] ?? this.#neutralOf(name) ?? null);
    return Object.keys({ ...a, ...b }).filter((name) => read(a, name) !== read(b, name));
  }
}
