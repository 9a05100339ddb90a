// The setup of the chat's next reply, as ui/setup.py reads it. The side panel shows it and edits it.
import { parse, show } from "./dial-values.js";
import { toast, undoable } from "./dom.js";
import { Emitter } from "./emitter.js";
import { models } from "./models.js";
import { kept } from "./tab-memory.js";
import { t } from "./text.js";

const { model, system, calm } = tokendial.data;
const FIRST = { model, system, thinking: true, start: "", schema: "" };
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

class Settings extends Emitter {
  schema = tokendial.data.dials;
  // What differs from FIRST. `moved` has the controls that do not follow the model, as they show.
  #own = kept.get("setup") ?? { moved: {} };

  get model() {
    return this.#own.model ?? model;
  }

  get system() {
    return this.#own.system ?? system;
  }

  get info() {
    return models.find(this.model)?.info;
  }

  /** Whether it holds changes that no stored reply has. */
  get unsent() {
    return Boolean(this.#own.unsent);
  }

  get value() {
    const { moved, unsent, ...own } = this.#own;
    return Object.freeze({ ...FIRST, ...own, dials: Object.freeze(this.dials()) });
  }

  /** Like `value`, but until the model has loaded it leaves the untouched dials to the model. */
  toSend() {
    if (this.info) return this.value;
    const dials = Object.entries(this.dials()).filter(([name]) => name in this.#own.moved);
    return { ...this.value, dials: Object.fromEntries(dials), recommended: true };
  }

  /** What a dial's control shows. */
  shown(dial) {
    return this.#own.moved[dial.name] ?? this.#start(dial);
  }

  /** The dials that a request would carry, as the APIs name them. */
  dials() {
    const whyNot = this.info?.why_not ?? {};
    const entries = this.schema.flatMap((dial) => {
      const { name, kind, neutral } = dial;
      const value = parse(kind, this.shown(dial));
      const untouched = same(value, neutral) && !(name in this.#own.moved);
      return untouched || value === null || name in whyNot ? [] : [[name, value]];
    });
    return Object.fromEntries(entries);
  }

  /** Sets one dial from its control. */
  move(name, shown) {
    this.#set({ ...this.#own, moved: { ...this.#own.moved, [name]: shown }, unsent: true });
  }

  /** Sets any of model, system, thinking, start, schema and dials (which replaces them all). */
  apply(wanted) {
    this.#set({ ...this.#with(wanted), unsent: true });
  }

  /** Like `apply`, but if that overwrites unsent changes it says `words` and offers them back. */
  replace(wanted, words, { unsent = true } = {}) {
    const [before, value] = [this.#own, this.value];
    this.#set({ ...this.#with(wanted), unsent });
    if (before.unsent && !same(value, this.value)) undoable(words, () => this.#set(before));
  }

  /** Takes over a whole setup. */
  use(setup, options) {
    this.replace({ ...FIRST, model: this.model, system: "", ...setup }, t("Your unsent settings were replaced."), options);
  }

  reset() {
    const before = this.#own.moved;
    if (!Object.keys(before).length) return;
    this.#set({ ...this.#own, moved: {} });
    undoable(t("The dials were reset."), () => this.#set({ ...this.#own, moved: before, unsent: true }));
  }

  /** Notes that a reply now keeps this setup. */
  sent(setup) {
    if (setup.recommended || same(setup, this.value)) this.#set({ ...this.#own, unsent: false });
  }

  #start({ name, kind, neutral }, info = this.info) {
    const recommended = Object.keys(info?.defaults ?? {}).length ? info.defaults : calm;
    return show(kind, recommended[name] ?? neutral);
  }

  #with({ model: wanted, dials, ...rest }) {
    const own = { ...this.#own, ...(models.find(wanted) && { model: wanted }) };
    for (const name of ["system", "thinking", "start", "schema"]) own[name] = rest[name] ?? own[name] ?? FIRST[name];
    if (!dials) return own;
    const info = models.find(own.model ?? model)?.info;
    const moved = this.schema.flatMap((dial) => {
      const shown = show(dial.kind, dials[dial.name] ?? info?.defaults[dial.name] ?? dial.neutral);
      const follows = info ? same(shown, this.#start(dial, info)) : dials[dial.name] == null && !(dial.name in calm);
      return follows ? [] : [[dial.name, shown]];
    });
    return { ...own, moved: Object.fromEntries(moved) };
  }

  #set(own) {
    const before = this.model;
    this.#own = kept.set("setup", own);
    if (this.model !== before) this.emit("model");
    this.emit("change");
  }
}

export const settings = new Settings();

models.on("change", () => {
  if (models.find(settings.model)) return settings.emit("change");
  // It was removed, or it moved to another engine because the first could not run it.
  const moved = models.list.find(({ source }) => settings.model.endsWith(`:${source}`));
  const next = moved ?? models.list[0];
  if (!moved) toast(t("{gone} is no longer offered, so {name} will answer.", { gone: settings.model, name: next.name }));
  settings.apply({ model: next.id });
});
