// The chat's side panel and chosen model, for scripts. The Gradio controls hold the values.
import { Emitter } from "./emitter.js";
import { models } from "./models.js";

const PATIENCE = 15_000; // if the connection drops, Gradio never says that an event is over
const ESCAPES = { "\\n": "\n", "\\t": "\t", "\\\\": "\\" };
const lines = (text) => text.split("\n").filter(Boolean);
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const PARSERS = {
  limit: (value) => value || null,
  seed: (text) => (["", "-1"].includes(text.trim()) ? null : text.trim()),
  phrases: (text) => lines(text).map((line) => line.replace(/\\[nt\\]/g, (escape) => ESCAPES[escape])),
  bias: (text) => Object.fromEntries(lines(text.replaceAll(" ", "")).map((line) => line.split(":").map(Number))),
};

let link; // the widget whose value is the model, and whose event sets the controls
let shown = {};
let fitted = { start: {}, off: {} };
let fittedTo;
let finish;
let queue = new Promise((resolve) => (finish = resolve));

class Settings extends Emitter {
  schema = tokendial.data.dials;
  model = tokendial.data.model;
  system = tokendial.data.prompts[0] ?? "";

  /** The dials that a request would carry, as the APIs name them. */
  dials() {
    const entries = this.schema.flatMap(({ name, kind, neutral }) => {
      if (shown[name] == null || name in fitted.off) return [];
      const value = PARSERS[kind] ? PARSERS[kind](shown[name]) : shown[name];
      const untouched = same(value, neutral) && same(shown[name], fitted.start[name]);
      return untouched || value === null ? [] : [[name, value]];
    });
    return Object.fromEntries(entries);
  }

  /** Sets any of model, system, thinking, start, schema and dials (which replaces them all). */
  apply({ model, ...wanted } = {}) {
    queue = queue.then(async () => {
      if (model && model !== this.model && models.find(model)) {
        this.model = link.props.value = model;
        this.emit("model");
        this.emit("change");
      }
      fittedTo = models.find(this.model)?.info ? this.model : null;
      await new Promise((resolve) => {
        finish = resolve;
        link.trigger("submit", wanted);
        setTimeout(resolve, PATIENCE);
      });
    });
    return queue;
  }

  reset() {
    return this.apply({ reset: true });
  }

  /** Resolves once the controls show everything that was applied. */
  settled() {
    return queue;
  }
}

export const settings = new Settings();

export function mount(widget) {
  link = widget;
  finish();
}

export function applied(...values) {
  mirror(...values); // a control that kept its first value has never reported it
  finish();
}

export function mirror(system, ...values) {
  fitted = values.pop();
  shown = Object.fromEntries(tokendial.data.controls.map((name, i) => [name, values[i]]));
  settings.system = system;
  settings.emit("change");
}

models.on("change", () => {
  const chosen = models.find(settings.model);
  if (chosen?.info && fittedTo !== chosen.id) settings.apply();
  if (chosen) return;
  // It was removed, or it moved to another engine because the first could not run it.
  const moved = models.list.find(({ source }) => settings.model.endsWith(`:${source}`));
  settings.apply({ model: (moved ?? models.list[0]).id });
});
