// One model's own settings, and freeing the memory and the disk that it takes. For the owner only.
import { fill, h, openDialog, toast } from "../../static/dom.js";
import { models } from "../../static/models.js";
import { settings } from "../../static/settings.js";
import { t } from "../../static/text.js";
import { call } from "../../static/wire.js";
import { fitOf, inBytes, placeOf, sizeOf } from "./sizes.js";

/** @typedef {import("./engines.js").Listing} Listing */
/** @typedef {{ context?: number | null, quantisation?: string | null, gpu_layers?: number | null }} Values */
/** @typedef {{ chosen: Values, usual: Values, remote: boolean, has_key: boolean, own_files: number }} Known */

let opening = false;

/** @param {Listing} listing */
export async function openModelSettings(listing) {
  if (opening) return;
  opening = true;
  try {
    new ModelSettings(listing, await call("model_settings", { model: listing.id })).open();
  } finally {
    opening = false;
  }
}

/**
 * Saves changes, and loads the model with them if it was in use.
 * @param {string} id
 * @param {object} changes
 */
export async function configure(id, changes) {
  const inUse = models.find(settings.model)?.source === models.find(id)?.source;
  const now = await call("configure_model", { model: id, settings: changes });
  if (inUse && now !== id) settings.follow(now);
  await (inUse ? models.load(settings.model) : models.refresh());
}

class ModelSettings {
  #listing;
  #known;
  #problem = h("p.td-note.td-bad", { role: "alert" });
  #space = h(".td-model-space");
  /** @type {HTMLDialogElement | undefined} */
  #dialog;
  #working = false;

  /**
   * @param {Listing} listing
   * @param {Known} known
   */
  constructor(listing, known) {
    this.#listing = listing;
    this.#known = known;
  }

  /** @returns {Listing[]} */
  get #engines() {
    return models.list.filter((/** @type {Listing} */ one) => one.source === this.#listing.source);
  }

  open() {
    const onsubmit = (/** @type {SubmitEvent} */ event) => {
      event.preventDefault();
      this.#work(() => this.#save(form));
    };
    /** @type {HTMLFormElement} */
    const form = h(
      "form.td-model-settings",
      { onsubmit },
      this.#known.remote ? this.#keyField() : this.#localFields(),
      this.#problem,
      h(".td-dialog-actions", h("button.btn.primary", t("Save"))),
    );
    this.#drawSpace();
    this.#dialog = openDialog(t("Settings of {name}", this.#listing), form, this.#space);
    form.querySelector("input")?.focus();
  }

  #keyField() {
    const help = this.#known.has_key
      ? t("A key is saved for this server. Type another to replace it.")
      : t("It is saved in the app's data folder, and sent only to this server.");
    const attributes = { name: "remote_key", type: "password", autocomplete: "off" };
    return field(t("Key"), h("input.field", attributes), help);
  }

  #localFields() {
    const { chosen, usual } = this.#known;
    const most = this.#engines.find(({ info }) => info)?.info?.max_context;
    /** @type {(name: "context" | "gpu_layers", min: number, max?: number | null) => HTMLElement} */
    const number = (name, min, max) =>
      h("input.field", {
        name,
        type: "number",
        min,
        max,
        value: chosen[name],
        placeholder: usual[name],
      });
    const context = [
      t("Tokens in one conversation. More take more memory."),
      most && t("This model was made for up to {n} tokens.", { n: most.toLocaleString() }),
    ];
    const onLlamaCpp = this.#engines.some(({ engine }) => engine === "llama.cpp");
    const layers = t("Layers that llama.cpp puts on the GPU. -1 is all of them.");
    return [
      field(t("Context"), number("context", 16, most), context.filter(Boolean).join(" ")),
      onLlamaCpp && this.#quantisationField(),
      onLlamaCpp && field(t("GPU layers"), number("gpu_layers", -1), layers),
    ];
  }

  /** The hub may be slow or out of reach, so the rest does not wait for this. */
  #quantisationField() {
    /** @type {HTMLSelectElement} */
    const menu = h("select.field", { name: "quantisation", disabled: true });
    const help = h("span", t("Looking it up…"));
    const element = field(t("Quantisation"), menu, help);
    call("model_quantisations", { model: this.#listing.id }).then(
      (/** @type {import("./sizes.js").Quantisation[]} */ all) => {
        const options = all.map((one) => {
          const words = [one.tag.toUpperCase(), sizeOf(one), fitOf(one), placeOf(one)]
            .filter(Boolean)
            .join(" · ");
          return h("option", { value: one.tag, selected: one.suggested }, words);
        });
        fill(menu, options);
        fill(
          help,
          t("For llama.cpp. Another one is downloaded or converted when it is first used."),
        );
        menu.disabled = false;
        element.hidden = all.length < 2;
      },
      (/** @type {Error} */ error) => fill(help, error.message),
    );
    return element;
  }

  /** @param {HTMLFormElement} form */
  async #save(form) {
    /** @type {Record<string, string | number | null>} */
    const changes = {};
    for (const { name, type, value } of form.querySelectorAll("input")) {
      if (type === "number") changes[name] = value ? Number(value) : null;
      else if (value.trim()) changes[name] = value.trim();
    }
    const picked = form.querySelector("select")?.selectedOptions[0];
    if (picked && !picked.defaultSelected) changes.quantisation = picked.value;
    await configure(this.#listing.id, changes);
    this.#dialog?.close();
  }

  #drawSpace() {
    const size = this.#known.own_files;
    const loaded = !this.#known.remote && this.#engines.some(({ state }) => state === "ready");
    fill(
      this.#space,
      loaded && button(t("Unload"), () => this.#work(() => this.#unload())),
      size > 0 &&
        button(t("Delete its files ({size})…", { size: inBytes(size) }), () => this.#confirm()),
    );
  }

  async #unload() {
    await call("unload_model", { model: this.#listing.id });
    await models.refresh();
    toast(t("{name} was unloaded. It loads again when it is next used.", this.#listing));
    this.#dialog?.close();
  }

  #confirm() {
    const size = inBytes(this.#known.own_files);
    const keep = button(t("Keep them"), () => {
      this.#drawSpace();
      this.#space.querySelector("button")?.focus();
    });
    const question = t(
      "Delete the {size} that Tokendial downloaded or converted for this model? This cannot be taken back. Files that you or other programs put there stay.",
      { size },
    );
    const remove = button(t("Delete"), () => this.#work(() => this.#delete()));
    remove.classList.add("td-bad");
    fill(this.#space, h("p", question), keep, remove);
    keep.focus();
  }

  async #delete() {
    const size = this.#known.own_files;
    await call("delete_model_files", { model: this.#listing.id, size });
    await models.refresh();
    toast(t("{size} were freed.", { size: inBytes(size) }));
    this.#dialog?.close();
  }

  /** @param {() => Promise<void>} action */
  async #work(action) {
    if (this.#working) return;
    this.#working = true;
    fill(this.#problem);
    try {
      await action();
    } catch (error) {
      fill(this.#problem, /** @type {Error} */ (error).message);
    } finally {
      this.#working = false;
    }
  }
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string | HTMLElement} help
 * @returns {HTMLElement}
 */
function field(label, control, help) {
  const id = `td-help-${control.getAttribute("name")}`;
  control.setAttribute("aria-describedby", id);
  return h("div", h("label", h("span", label), control), h("p", { id }, help));
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @returns {HTMLElement}
 */
const button = (label, onclick) => h("button.btn", { type: "button", onclick }, label);
