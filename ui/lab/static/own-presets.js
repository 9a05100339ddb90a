// Changes to a visitor's own presets. Each reads them afresh, since another tab may have changed
// them, and each that loses one can be taken back.
import { toast, undoable } from "../../static/dom.js";
import { t } from "../../static/text.js";
import { library, same } from "./library.js";

/** @typedef {Record<string, unknown>} Dials */

/** @returns {Map<string, Dials>} */
const read = () => new Map(Object.entries(library.own));

/** @param {(presets: Map<string, Dials>) => unknown} edit */
function change(edit) {
  const presets = read();
  edit(presets);
  library.own = Object.fromEntries(presets);
}

/**
 * Adds presets. None replaces a different one of the same name.
 * @param {Record<string, Dials>} added
 */
export function addPresets(added) {
  change((presets) => {
    for (const [title, dials] of Object.entries(added)) {
      /** @param {string} name */
      const taken = (name) => presets.has(name) && !same(presets.get(name), dials);
      let name = title;
      for (let n = 2; taken(name); n += 1) name = `${title} (${n})`;
      presets.set(name, dials);
    }
  });
}

/**
 * @param {string} name
 * @param {Dials} dials
 */
export function savePreset(name, dials) {
  const old = read().get(name);
  change((presets) => presets.set(name, dials));
  if (!old || same(old, dials)) return;
  undoable(t("The preset “{name}” was replaced.", { name }), () => {
    if (same(read().get(name) ?? old, dials)) change((presets) => presets.set(name, old));
    else addPresets({ [name]: old });
  });
}

/**
 * @param {string} name
 * @param {Dials} shown The dials that the visitor saw under that name.
 */
export function deletePreset(name, shown) {
  if (!same(read().get(name) ?? shown, shown)) {
    library.emit("change");
    return toast(t("“{name}” was changed in another tab, so it was not deleted.", { name }));
  }
  change((presets) => presets.delete(name));
  undoable(t("The preset “{name}” was deleted.", { name }), () => addPresets({ [name]: shown }));
}
