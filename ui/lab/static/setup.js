// A model, a system prompt and dials, for one experiment. It follows the chat's until it is edited.
import { fill, h, iconButton, showTab, toast } from "../../static/dom.js";
import { Emitter } from "../../static/emitter.js";
import { models } from "../../static/models.js";
import { settings } from "../../static/settings.js";
import { t } from "../../static/text.js";
import { slider } from "./dials.js";
import { library, moved } from "./library.js";
import { describe, dialName, dialOf, field, select } from "./words.js";

const NEUTRAL_LENGTH = 128; // max_tokens has no neutral number for its slider to start from

export class Setup extends Emitter {
  #own = {};
  #summary = h("summary");
  #body = h(".lab-setup-body");
  #presets = h("select.field");
  element = h("details.lab-setup", { ontoggle: () => this.#draw() }, this.#summary, this.#body);

  /** Without `system`, there is no system prompt. `start` is what differs from the chat. */
  constructor({ system = true, start = {} } = {}) {
    super();
    this.hasSystem = system;
    this.#own = { ...start };
    settings.on("change", () => this.#changed());
    for (const source of [models, library]) source.on("change", () => this.#draw());
    this.#draw();
  }

  /** As ui/lab/setup.py reads it. */
  get value() {
    const { model = settings.model, system = settings.system, dials = settings.dials() } = this.#own;
    return { model, system: this.hasSystem ? system : "", dials };
  }

  get info() {
    return models.find(this.value.model)?.info;
  }

  get() {
    return this.value.dials;
  }

  set(dials) {
    this.#own.dials = dials;
    this.#changed();
  }

  #changed() {
    this.#draw();
    this.emit("change");
  }

  /** Redraws all but the controls, which the visitor may be holding. */
  #edit(changes) {
    Object.assign(this.#own, changes);
    this.#drawSummary();
    this.emit("change");
  }

  #drawSummary() {
    const { model, dials } = this.value;
    fill(this.#summary, h("strong", modelName(model)), h("span", describe(moved(dials)) || t("No dial is on")));
    library.fillMenu(this.#presets, model, dials, (preset) => this.set(preset));
  }

  #draw() {
    this.#drawSummary();
    if (!this.element.open) return;
    const { model, system, dials } = this.value;
    const usable = models.list.filter(({ id, state }) => id === model || !["unavailable", "building"].includes(state));
    const shown = [...new Set(["temperature", ...Object.keys(dials).filter((name) => dials[name] != null)])];
    const others = settings.schema.filter(({ name, slider }) => slider && !shown.includes(name));
    fill(this.#body,
      h(".lab-pair",
        field(t("Model"), select(usable.map(({ id }) => [id, modelName(id)]), model, (id) => {
          this.#own.model = id;
          this.#changed();
        })),
        field(t("Preset"), this.#presets)),
      this.hasSystem && field(t("System prompt"),
        h("textarea.field", { rows: 2, value: system, oninput: (event) => this.#edit({ system: event.target.value }) })),
      h(".lab-sliders", shown.map((name) => this.#control(name))),
      h(".lab-inline",
        select([["", t("Add a dial…")], ...others.map(({ name }) => [name, dialName(name)])], "",
          (name) => this.set({ ...this.get(), [name]: dialOf(name).neutral ?? NEUTRAL_LENGTH }), { "aria-label": t("Add a dial…") }),
        h("button.btn.quiet", { type: "button", onclick: () => this.#follow() }, t("Same as the chat"))));
  }

  #control(name) {
    const value = this.get()[name] ?? dialOf(name).neutral;
    const remove = name !== "temperature" && iconButton("close", t("Turn off {name}", { name: dialName(name) }), () =>
      this.set(Object.fromEntries(Object.entries(this.get()).filter(([other]) => other !== name))));
    if (!dialOf(name).slider) {
      return h(".lab-slider", h("span.lab-slider-name", dialName(name)), remove,
        h("small", typeof value === "object" ? JSON.stringify(value) : String(value)));
    }
    return slider(name, value, {
      oninput: (number) => this.#edit({ dials: { ...this.get(), [name]: number } }),
      extra: remove,
      reason: this.info?.why_not[name],
    });
  }

  #follow() {
    this.#own = {};
    this.#changed();
  }
}

/** A button that gives the chat the model, system prompt and dials that `read` answers. */
export function adopter(read, style = "quiet") {
  const adopt = () => {
    settings.apply(read());
    showTab("chat");
    toast(t("The chat now uses these settings."));
  };
  return tokendial.data.tabs.includes("chat") && h(`button.btn.${style}`, { onclick: adopt }, t("Use in the chat"));
}

function modelName(id) {
  const model = models.find(id);
  return model ? `${model.name} · ${model.engine}` : id ?? "";
}
