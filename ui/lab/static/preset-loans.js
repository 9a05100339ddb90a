// A visitor's seed and Max tokens stay from preset to preset, since that is how presets are
// compared. A preset that names them only borrows their places, and the next gives them back.

/** @typedef {Record<string, unknown>} Dials */
/** @typedef {Record<string, { preset: unknown, visitor?: unknown }>} Loans By dial. */

const STAYING = ["seed", "max_tokens"];

/**
 * The seed and Max tokens that the visitor set, whatever a preset has put over them.
 * @param {Dials} dials
 * @param {Loans} loans
 * @returns {Dials}
 */
export function visitorsOwn(dials, loans) {
  const entries = STAYING.map((name) => {
    const lent = name in loans && String(loans[name].preset) === String(dials[name]);
    return [name, lent ? loans[name].visitor : dials[name]];
  });
  return Object.fromEntries(entries.filter(([, value]) => value != null));
}

/**
 * @param {Dials} preset
 * @param {Dials} own As `visitorsOwn` gives them.
 * @returns {Loans}
 */
export function loansTo(preset, own) {
  const named = STAYING.filter((name) => preset[name] != null);
  return Object.fromEntries(
    named.map((name) => [name, { preset: preset[name], visitor: own[name] }]),
  );
}
