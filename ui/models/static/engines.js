// The app lists a model once for each engine. This groups those listings, and picks among them.

/**
 * A model on one engine, as `ui/models/selector.py` describes it.
 * @typedef {object} Listing
 * @property {string} id
 * @property {string} engine
 * @property {string} source
 * @property {string} name
 * @property {"ready" | "loading" | "idle" | "failed" | "building" | "unavailable"} state
 * @property {string} detail
 * @property {number | null} fraction
 * @property {boolean} on_disk
 * @property {boolean} removable
 * @property {boolean} configurable
 * @property {{ max_context: number | null } | null} info What it can do, once it is loaded.
 */

/** The states in which an engine can be picked, the best first. Picking a failed one tries again. */
const USABLE = ["ready", "loading", "idle", "failed"];

/** @param {Listing} listing */
export const isUsable = ({ state }) => USABLE.includes(state);

/**
 * @param {Listing[]} listings
 * @returns {Map<string, Listing[]>} Each model's engines by its source, in the app's order.
 */
export function bySource(listings) {
  const models = new Map();
  for (const listing of listings) {
    models.set(listing.source, [...(models.get(listing.source) ?? []), listing]);
  }
  return models;
}

/**
 * The engine in use if it is one of these and works, or else the one that will answer soonest.
 * @param {Listing[]} engines
 * @param {string} current The id of the chosen listing.
 * @returns {Listing | undefined}
 */
export function bestEngine(engines, current) {
  const usable = engines.filter(isUsable);
  usable.sort((a, b) => USABLE.indexOf(a.state) - USABLE.indexOf(b.state));
  return usable.find(({ id, state }) => id === current && state !== "failed") ?? usable[0];
}
