// The pictures that go with a prompt. It shows only where some model can see.
import { attempt, fill, h, iconButton } from "../../static/dom.js";
import { readShrunk, thumbnail } from "../../static/pictures.js";
import { t } from "../../static/text.js";
import { call } from "../../static/wire.js";

/** @typedef {import("../../static/pictures.js").Picture} Picture */
const MOST = 8;

export class PictureField {
  /** @type {Picture[]} */
  pictures = [];
  element = h(".td-chips.lab-pictures");
  #picker = h("input", { type: "file", accept: "image/*", multiple: true, hidden: true });
  #add = h("button.btn", { onclick: () => this.#picker.click() }, t("Add a picture"));
  #changed;
  #offered = false;

  /**
   * @param {HTMLElement} prompt Pictures can be pasted or dropped there.
   * @param {() => void} changed
   */
  constructor(prompt, changed) {
    this.#changed = changed;
    this.#picker.onchange = () => this.#take([...this.#picker.files]);
    /** @type {(event: Event, data: DataTransfer | null) => void} */
    const receive = (event, data) => {
      if (!data?.files.length || data.getData("text/plain")) return;
      event.preventDefault();
      this.#take([...data.files]);
    };
    prompt.addEventListener("paste", (event) => receive(event, event.clipboardData));
    prompt.addEventListener("drop", (event) => receive(event, event.dataTransfer));
  }

  /** @param {boolean} offered */
  offer(offered) {
    this.#offered = offered;
    this.element.hidden = !offered && !this.pictures.length;
  }

  /** @param {Picture[]} pictures */
  set(pictures) {
    this.pictures = pictures;
    /** @param {Picture} picture */
    const remover = (picture) =>
      iconButton("close", t("Remove {name}", picture), () => {
        this.set(pictures.filter((other) => other !== picture));
        this.#add.focus();
        this.#changed();
      });
    const shown = pictures.map((picture) => thumbnail(picture, remover(picture)));
    this.#add.disabled = pictures.length >= MOST;
    fill(this.element, shown, this.#add, this.#picker);
    this.offer(this.#offered);
  }

  #take = attempt(async (/** @type {File[]} */ files) => {
    this.#picker.value = "";
    for (const file of files.slice(0, MOST - this.pictures.length)) {
      const picture = await call("pictures.add", { name: file.name, data: await readShrunk(file) });
      this.set([...this.pictures, picture]);
      this.#changed();
    }
  });
}
