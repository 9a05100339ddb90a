// Every preset on offer: the model's, the app's, and those that this browser has saved.
import { account } from "../../static/account.js";
import { h } from "../../static/dom.js";
import { Emitter } from "../../static/emitter.js";
import { saved } from "../../static/memory.js";
import { models } from "../../static/models.js";
import { kept } from "../../static/tab-memory.js";
import { t } from "../../static/text.js";
import { call, insist } from "../../static/wire.js";
import { loansTo, visitorsOwn } from "./preset-loans.js";
import { dialOf } from "./words.js";

/** The dials that are away from neutral, in one order, so that equal settings compare equal. */
export function moved(dials) {
  const entries = Object.entries(dials).filter(([name, value]) =>
    value != null && JSON.stringify(value) !== JSON.stringify(dialOf(name)?.neutral));
  return Object.fromEntries(entries.sort(([a], [b]) => a.localeCompare(b)));
}

export const same = (a, b) => JSON.stringify(moved(a)) === JSON.stringify(moved(b));

class Library extends Emitter {
  #offered = { owner: {}, builtIn: {} };

  constructor() {
    super();
    addEventListener("storage", ({ key }) => (key ?? "presets").includes("presets") && this.emit("change"));
    insist(() => call("presets")).then((offered) => {
      this.#offered = offered;
      this.emit("change");
    }, () => {}); // with the app out of reach, the visitor's own are still there
  }

  get own() {
    return saved.get(account.own("presets")) ?? saved.get("presets") ?? {};
  }

  set own(presets) {
    saved.set(account.own("presets"), presets);
    this.emit("change");
  }

  get chatLoans() {
    return kept.get("preset loans") ?? {};
  }

  set chatLoans(loans) {
    kept.set("preset loans", loans);
  }

  /** Fills a `select` that shows the preset which `dials` equal, and reports a choice. */
  fillMenu(menu, model, dials, loans, onpick) {
    const recommended = models.find(model)?.info?.defaults ?? {};
    const groups = [
      [t("Yours"), Object.entries(this.own)],
      [t("This app’s"), Object.entries(this.#offered.owner)],
      [t("The model’s"), Object.keys(recommended).length ? [[t("Recommended"), recommended]] : []],
      [t("Built in"), Object.entries(this.#offered.builtIn).map(([name, preset]) => [t(name), preset])],
    ].filter(([, presets]) => presets.length);
    const all = groups.flatMap(([, presets]) => presets);
    // Trying presets on one seed is how they are compared, so these stay unless a preset names them.
    const arrivedWith = [recommended, ...Object.values(this.#offered.owner)].find((preset) => same(preset, dials)) ?? {};
    const own = visitorsOwn(dials, { ...loansTo(arrivedWith, {}), ...loans });
    const equal = ([, preset]) => same({ ...own, ...preset }, dials);
    const picked = menu.selectedOptions[0]?.text;
    const shown = all.find((entry) => entry[0] === picked && equal(entry)) ?? all.find(equal);
    menu.replaceChildren(h("option", { value: "-1", hidden: true }, t("Custom")),
      ...groups.map(([label, presets]) => h("optgroup", { label },
        presets.map((entry) => h("option", { value: all.indexOf(entry) }, entry[0])))));
    menu.value = all.indexOf(shown);
    // A preset says all: what it leaves out is off, whatever the model recommends.
    const off = Object.fromEntries(Object.keys(recommended).map((name) => [name, dialOf(name).neutral]));
    menu.onchange = () => onpick({ ...off, ...own, ...all[menu.value][1] }, loansTo(all[menu.value][1], own), !shown);
  }
}

export const library = new Library();
