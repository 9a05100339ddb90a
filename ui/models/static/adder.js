// Adding a model: by its address or name, or from what other programs hold on this machine.
import { fill, h } from "../../static/dom.js";
import { models } from "../../static/models.js";
import { t } from "../../static/text.js";
import { call } from "../../static/wire.js";
import { fitOf, inBytes, placeOf, sizeOf } from "./sizes.js";

/** @typedef {import("./sizes.js").Quantisation & { model: string }} Offer */
/** @typedef {{ source: string, holder: string, size: number }} Found */

const SERVER = /^\s*(openai|triton):/i;
const HUB_TIMEOUT = 90_000;

export class Adder {
  /** @type {HTMLInputElement} */
  #name = h("input.field", {
    required: true,
    spellcheck: "false",
    autocapitalize: "off",
    placeholder: "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "aria-label": t("Add a model"),
    oninput: () => this.#edited(),
  });
  /** @type {HTMLInputElement} */
  #key = h("input.field", {
    type: "password",
    hidden: true,
    autocomplete: "off",
    placeholder: t("This server's key, if it needs one"),
    "aria-label": t("Key"),
  });
  #status = h("p.td-note", { role: "alert" });
  #offers = h(".td-offers");
  #found = h("ul.td-picks");
  #working = false;
  #use;

  /** @type {HTMLElement} */
  element = h(
    ".td-adder",
    h(
      "form",
      { onsubmit: (/** @type {Event} */ event) => this.#submit(event) },
      h("h3", t("Add a model")),
      h("p", t("A hub address or name, a folder, a GGUF file, or openai:http://host:port/v1")),
      h("div", this.#name, h("button.btn", t("Add"))),
      this.#key,
    ),
    this.#status,
    this.#offers,
    h(
      "details.td-found",
      { ontoggle: () => this.#showFound() },
      h("summary", t("Already on this machine")),
      this.#found,
    ),
  );

  /** @param {(id: string) => Promise<void>} use Called with each model that is added. */
  constructor(use) {
    this.#use = use;
  }

  #edited() {
    this.#key.hidden = !SERVER.test(this.#name.value);
    fill(this.#offers);
    this.#say("");
  }

  /** @param {Event} event */
  #submit(event) {
    event.preventDefault();
    const model = this.#name.value;
    return this.#work(async () => {
      this.#say(t("Looking it up…"));
      /** @type {Offer[]} */
      const offers = await call("look_up_model", { model }, { timeout: HUB_TIMEOUT });
      if (model !== this.#name.value) return;
      this.#say("");
      if (offers.length) this.#offer(offers);
      else await this.#add(model);
    });
  }

  /** @param {Offer[]} offers */
  #offer(offers) {
    const buttons = offers.map((offer) => {
      const note = placeOf(offer) || (offer.suggested && t("Suggested"));
      const words = [sizeOf(offer), h("span", { "data-fit": offer.fit }, fitOf(offer)), note];
      return this.#pick(offer.model, offer.tag.toUpperCase(), words);
    });
    const { converted, download } = offers[0];
    const about =
      converted && download
        ? t("Choose one. {size} will be downloaded, and converted here.", {
            size: inBytes(download),
          })
        : t("Choose one. A larger one answers a little better, and more slowly.");
    const list = buttons.map((button) => h("li", button));
    fill(this.#offers, h("p", about), h("ul.td-picks", list));
    buttons[
      Math.max(
        offers.findIndex(({ suggested }) => suggested),
        0,
      )
    ].focus();
  }

  async #showFound() {
    try {
      /** @type {Found[]} */
      const found = await call("found_models");
      const rows = found.map(({ source, holder, size }) =>
        h("li", this.#pick(source, source.replace(/^ollama:/, ""), [inBytes(size), holder])),
      );
      const none = t("The Hugging Face cache, Ollama and LM Studio hold no other model.");
      fill(this.#found, rows.length ? rows : h("li", h("p", none)));
    } catch (error) {
      this.#say(/** @type {Error} */ (error).message, true);
    }
  }

  /**
   * @param {string} model
   * @param {string} name
   * @param {unknown[]} facts
   * @returns {HTMLElement}
   */
  #pick(model, name, facts) {
    const onclick = () => this.#work(() => this.#add(model));
    // An Enter that is still held from the box must not start a download.
    const onkeydown = (/** @type {KeyboardEvent} */ event) =>
      event.repeat && event.key === "Enter" && event.preventDefault();
    const parts = facts.filter(Boolean).flatMap((fact) => [" ", h("span", fact)]);
    return h("button.td-pick", { onclick, onkeydown }, h("strong", name), parts);
  }

  /** @param {string} model */
  async #add(model) {
    const key = (!this.#key.hidden && this.#key.value.trim()) || null;
    const id = await call("add_model", { model, key }).finally(() => models.refresh());
    this.#name.value = this.#key.value = "";
    this.#edited();
    this.element.querySelector("details")?.removeAttribute("open");
    await this.#use(id);
  }

  /**
   * One thing at a time, so that a second press does nothing.
   * @param {() => Promise<void>} action
   */
  async #work(action) {
    if (this.#working) return;
    this.#working = true;
    try {
      await action();
    } catch (error) {
      this.#say(/** @type {Error} */ (error).message, true);
    } finally {
      this.#working = false;
    }
  }

  /** @param {string} words */
  #say(words, bad = false) {
    this.#status.classList.toggle("td-bad", bad);
    fill(this.#status, words);
  }
}
