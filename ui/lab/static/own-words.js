// Putting other text in a token's place.

/** @typedef {{ text: string, label?: string }} Step One token of a trace. See lab/trace.py. */

const BYTE = /‹[89A-F][0-9A-F]›/;
const STARTS_WORD = /^[\p{L}\p{N}]/u;
const ENDS_WORD_OR_CLAUSE = /[\p{L}\p{N}\p{M}\p{Pe}\p{Pf}.,;:!?%]$/u;
/** Scripts that put no space between words. */
const UNSPACED =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

/**
 * Whether a token's label is its text, rather than a picture of part of a character.
 * @param {string} label
 */
export const isText = (label) => !BYTE.test(label);

/** @param {Step[]} steps */
const joined = (steps) => steps.map((step) => step.text).join("");

/**
 * `typed`, with the space that it needs in place of the token at `index`. Nobody thinks to type it.
 * @param {Step[]} steps
 * @param {number} index
 * @param {string} typed
 */
export function spaced(steps, index, typed) {
  if (!STARTS_WORD.test(typed)) return typed;
  const { label, text, end } = /** @type {Step & { end?: boolean }} */ (steps[index]);
  const replaced = end ? "" : (label ?? text);
  if (replaced.startsWith(" ")) return ` ${typed}`;
  const insideWord = STARTS_WORD.test(replaced) || !isText(replaced);
  const before = [...joined(steps.slice(0, index))].at(-1) ?? "";
  const unspaced = UNSPACED.test(before) || UNSPACED.test([...typed][0]);
  return !insideWord && !unspaced && ENDS_WORD_OR_CLAUSE.test(before) ? ` ${typed}` : typed;
}

/**
 * `text`, which was read as `steps`, with `word` in place of the tokens from `first` to `last`.
 * @param {string} text
 * @param {Step[]} steps
 * @param {number} first
 * @param {number} last
 * @param {string} word
 */
export function replaced(text, steps, first, last, word) {
  const [tail, rest] = [joined(steps.slice(first)), joined(steps.slice(last + 1))];
  // A tokenizer may put a start token or a space first, so the place is counted from the end.
  if (text.endsWith(tail)) return text.slice(0, text.length - tail.length) + word + rest;
  if (tail.endsWith(text)) return word + (text.endsWith(rest) ? rest : text);
  return joined(steps.slice(0, first)) + word + rest;
}
