// Turns English page text into another language, including sentences that the server filled in.

/** @typedef {Record<string, unknown>} Values */
/**
 * A text with placeholders. One that is not `specific` is a label or a part of a sentence.
 * @typedef {object} Pattern
 * @property {string} key
 * @property {string[]} literals
 * @property {string[]} names
 * @property {number} weight
 * @property {boolean} specific
 */
/**
 * A translation. `weight` counts the English characters that were recognised, so that the best of
 * several readings can be chosen, and `known` says whether they include a whole sentence.
 * @typedef {{ text: string, weight: number, known: boolean }} Reading
 */

const PLACEHOLDER = /\{(\w+)\}/g;
/** Placeholders that match only text of one shape. Any other matches anything. */
const SHAPES = new Map([
  ["n", /^-?\d[\d,.]*$/],
  ["letter", /^[A-Z]$/],
  ["word", /^\S+$/],
]);
/** Placeholders that hold the app's own words, which are translated in their turn. */
const NESTED = new Set(["label", "reason"]);
const SENTENCE = /([.?!]["”)]?|[.:] \{\w+\})$/;
const BOUNDARY = /[.:?!]\s+/g;
const MAX_LENGTH = 4000;
const MAX_PARTS = 12;
const MAX_DEPTH = 2;
const LEAD_IN = "The app reports: {message}";

export class Translator {
  /** @type {Map<string, string>} */
  #words;
  #singulars;
  /** @type {Pattern[]} */
  #patterns;

  /**
   * @param {Record<string, string>} words From English to the language. Empty for English.
   * @param {Record<string, string>} singulars From English to its form for when `{n}` is 1.
   */
  constructor(words = {}, singulars = {}) {
    this.#words = new Map(Object.entries(words));
    this.#singulars = new Map(Object.entries(singulars));
    for (const [plural, singular] of this.#singulars) {
      const translated = this.#words.get(plural);
      if (translated && !this.#words.has(singular)) this.#words.set(singular, translated);
    }
    const keys = new Set([...this.#words.keys(), ...this.#singulars.keys()]);
    this.#patterns = [...keys].flatMap(patternOf);
  }

  /**
   * With `values`, fills in a template. Without, `english` may be a message that is already filled
   * in, and may consist of several sentences after a prefix such as "notes.txt: ".
   * @param {string} english
   * @param {Values} [values]
   * @returns {string}
   */
  translate(english, values) {
    if (values) return this.#fill(english, values);
    return this.#words.get(english) ?? this.#read(english, 0).text;
  }

  /**
   * Translates an error. One that is not known stays in English, after a lead-in.
   * @param {string} english
   */
  translateError(english) {
    const { text, known } = this.#read(english, 0);
    const leadIn = this.#words.get(LEAD_IN);
    if (known || !leadIn || !/[a-z]{2}/.test(english)) return text;
    return this.#fill(LEAD_IN, { message: english });
  }

  /**
   * One pass over the template alone, so braces in a value are never read as placeholders.
   * @param {string} key
   * @param {Values} values
   */
  #fill(key, values) {
    const singular = String(values.n) === "1" ? this.#singulars.get(key) : undefined;
    return (this.#words.get(key) ?? singular ?? key).replace(PLACEHOLDER, (whole, name) =>
      Object.hasOwn(values, name) ? String(values[name]) : whole,
    );
  }

  /**
   * Finds the way of cutting a message into sentences and prefixes that recognises the most.
   * @param {string} message
   * @param {number} depth
   * @returns {Reading}
   */
  #read(message, depth) {
    const unknown = { text: message, weight: 0, known: false };
    if (!message || message.length > MAX_LENGTH || depth > MAX_DEPTH) return unknown;
    const ends = [...message.matchAll(BOUNDARY)].map((found) => found.index + found[0].length);
    const cuts = [...new Set([0, ...ends.slice(0, depth ? 3 : MAX_PARTS), message.length])];
    /** @type {Reading[]} The best reading of all that comes before each cut. */
    const best = [{ text: "", weight: 0, known: false }];
    for (const end of cuts.slice(1)) {
      const readings = best.map((before, index) => {
        const part = this.#readPart(message.slice(cuts[index], end), depth);
        return {
          text: before.text + part.text,
          weight: before.weight + part.weight,
          known: before.known || part.known,
        };
      });
      best.push(readings.reduce((a, b) => (b.weight > a.weight ? b : a)));
    }
    const whole = best[best.length - 1];
    return whole.known ? whole : unknown;
  }

  /**
   * @param {string} part A sentence or a prefix, with the space that follows it.
   * @param {number} depth
   * @returns {Reading}
   */
  #readPart(part, depth) {
    const body = part.trimEnd();
    const isPrefix = body.endsWith(":") && body !== part;
    const found = this.#recognise(isPrefix ? body.slice(0, -1) : body, depth, isPrefix);
    if (!found) return { text: part, weight: 0, known: false };
    const gap = part.slice(body.length - Number(isPrefix));
    const closesItself = gap === " " && /[。？！]$/.test(found.text);
    return { text: found.text + (closesItself ? "" : gap), weight: found.weight, known: !isPrefix };
  }

  /**
   * A label such as "Copy {name}" would claim every text that starts so. It is therefore tried
   * only within a sentence, or as a prefix that follows a name, like "{name}, line {n}".
   * @param {string} text
   * @param {number} depth
   * @param {boolean} isPrefix
   */
  #recognise(text, depth, isPrefix) {
    const exact = this.#words.get(text);
    if (exact) return { text: exact, weight: text.length };
    let best;
    for (const pattern of this.#patterns) {
      const fits = pattern.specific || depth > 0 || (isPrefix && !pattern.literals[0]);
      const values = fits && match(pattern, text);
      if (!values) continue;
      let weight = pattern.weight;
      for (const name of pattern.names.filter((name) => NESTED.has(name))) {
        const inner = this.#read(values[name], depth + 1);
        values[name] = inner.text;
        weight += inner.weight;
      }
      if (!best || weight > best.weight) best = { text: this.#fill(pattern.key, values), weight };
    }
    return best;
  }
}

/**
 * @param {string} key
 * @returns {Pattern[]}
 */
function patternOf(key) {
  const pieces = key.split(PLACEHOLDER);
  const literals = pieces.filter((_, index) => index % 2 === 0);
  const names = pieces.filter((_, index) => index % 2 === 1);
  const specific = SENTENCE.test(key) || names.every((name) => SHAPES.has(name));
  return names.length ? [{ key, literals, names, specific, weight: literals.join("").length }] : [];
}

/**
 * Takes each literal at its first place, so the time is linear in the text's length.
 * @param {Pattern} pattern
 * @param {string} text
 * @returns {Record<string, string> | undefined}
 */
function match({ literals, names }, text) {
  const tail = literals[names.length];
  if (!text.startsWith(literals[0]) || !text.endsWith(tail)) return;
  /** @type {Record<string, string>} */
  const values = {};
  let start = literals[0].length;
  for (const [index, name] of names.entries()) {
    const next = literals[index + 1];
    const end = index === names.length - 1 ? text.length - tail.length : text.indexOf(next, start);
    if (end < start) return;
    values[name] = text.slice(start, end);
    if (SHAPES.get(name)?.test(values[name]) === false) return;
    start = end + next.length;
  }
  return values;
}
