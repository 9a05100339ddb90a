// The setup of the chat's next reply, as ui/setup.py reads it. The side panel shows it and edits it.
import { parse, show } from "./dial-values.js";
import { toast, undoable } from "./dom.js";
import { Emitter } from "./emitter.js";
import { models } from "./models.js";
import { kept } from "./tab-memory.js";
import { t } from "./text.js";

const { model, system, calm } = tokendial.data;
const FIRST = { model, system, thinking: null, effort: "", budget: 0, start: "", schema: "", form: "", tools_off: [], own_tools: "" };
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const asStored = ({ stored, ...own }) => ({ ...own, stored: own });
const REPLACED = "Your unsent settings were replaced.";

class Settings extends Emitter {
  schema = tokendial.data.dials;
  // What differs from FIRST. `moved` has the controls that do not follow the model, as they show.
  // `stored` is the same again, as it was when a reply last took it or gave it.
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
    const onShow = (own) => [
      Object.keys(FIRST).map((name) => own[name] ?? FIRST[name]),
      this.schema.map((dial) => own.moved[dial.name] ?? this.#start(dial)),
    ];
    return !same(onShow(this.#own), onShow(this.#own.stored ?? { moved: {} }));
  }

  get value() {
    const { moved, stored, ...own } = this.#own;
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
    this.#set({ ...this.#own, moved: { ...this.#own.moved, [name]: shown } });
  }

  /** Sets any of model, system, thinking, effort, budget, start, schema, form, tools_off, own_tools and dials (which replaces them all). */
  apply(wanted) {
    this.#set(this.#with(wanted));
  }

  /** Chooses a model that the list may not have yet. */
  follow(id) {
    this.#set({ ...this.#own, model: id });
  }

  /** Like `apply`, but it says `words` and offers back what it has overwritten. */
  replace(wanted, words) {
    this.#overwrite(this.#with(wanted), words);
  }

  /** Takes over a whole setup. `stored` says that it is the open conversation's. */
  use(setup, { stored = false } = {}) {
    const own = this.#with({ ...FIRST, model: this.model, system: "", ...setup });
    this.#overwrite(stored ? asStored(own) : own, this.unsent && t(REPLACED));
  }

  reset() {
    this.#overwrite({ ...this.#own, moved: {} }, t("The dials were reset."));
  }

  /** Notes that a reply now keeps this setup. */
  sent(setup) {
    const { start, schema, form } = setup;
    const whole = setup.recommended || same(setup, this.value);
    this.#set(whole ? asStored(this.#own) : { ...this.#own, stored: { moved: {}, ...this.#own.stored, start, schema, form } });
  }

  /** A reply's start and its schema suit one question, so they stay with their conversation. */
  leaveConversation() {
    const { stored = { moved: {} } } = this.#own;
    const sent = ["start", "schema"].filter((name) => this.#own[name] === stored[name]);
    const cleared = Object.fromEntries(sent.map((name) => [name, ""]));
    this.#set({ ...this.#own, ...cleared, stored: { ...stored, ...cleared } });
  }

  /** Taking back can be taken back too, if it overwrites something newer. */
  #overwrite(own, words) {
    const [before, value] = [this.#own, this.value];
    this.#set(own);
    const after = this.value;
    if (!words || same(value, after)) return;
    undoable(words, () => this.#overwrite({ ...before, stored: this.#own.stored }, !same(after, this.value) && t(REPLACED)));
  }

  #start({ name, kind, neutral }, info = this.info) {
    const recommended = Object.keys(info?.defaults ?? {}).length ? info.defaults : calm;
    return show(kind, recommended[name] ?? neutral);
  }

  #with({ model: wanted, dials, ...rest }) {
    const own = { ...this.#own, ...(models.find(wanted) && { model: wanted }) };
    for (const name of ["system", "effort", "budget", "start", "schema", "form", "tools_off", "own_tools"]) own[name] = rest[name] ?? own[name] ?? FIRST[name];
    if (rest.thinking !== undefined) own.thinking = rest.thinking;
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
  if (!moved) toast(t("{gone} is no longer offered, so {name} will answer.", { gone: settings.model.split(/[\\/]/).at(-1), name: next.name }));
  settings.apply({ model: next.id });
});
