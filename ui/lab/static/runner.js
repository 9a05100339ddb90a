// The button that starts a stream and stops it, with the place where its failure is told.
import { fill, h, isEnter } from "../../static/dom.js";
import { models } from "../../static/models.js";
import { t } from "../../static/text.js";
import { stream } from "../../static/wire.js";
import { share } from "./words.js";

export class Runner {
  #run = null;
  #turn = 0;
  #loading = h("span.lab-note.lab-loading", { role: "status" });
  problem = h("p.lab-error", { role: "alert" });
  button = h("button.btn.primary.lab-run", { type: "button", onclick: () => (this.#run ? this.#run.stop() : this.start()) });

  constructor(name, label, start) {
    Object.assign(this, { name, label, start });
    this.#draw();
  }

  /** Ctrl+Enter in a text box runs too. */
  shortcut = (event) => {
    if (isEnter(event) && (event.ctrlKey || event.metaKey)) this.start();
  };

  /** Hands each patch to `take`. A newer run replaces this one. */
  async run(args, take) {
    this.#run?.stop();
    const turn = ++this.#turn;
    this.#run = stream(this.name, args);
    fill(this.problem);
    this.#draw();
    try {
      for await (const patch of this.#run) {
        this.#showLoading(patch.loading);
        if (!patch.loading) take(patch);
      }
    } catch (error) {
      if (turn === this.#turn) fill(this.problem, error.message);
    }
    if (turn !== this.#turn) return;
    this.#run = null;
    this.#showLoading(null);
    this.#draw();
    models.refresh().catch(() => {}); // the run may have loaded one
  }

  #showLoading(loading) {
    if (!loading) return this.#loading.remove();
    fill(this.#loading, t(loading.step), loading.fraction != null && ` ${share(loading.fraction)}`);
    this.button.after(this.#loading);
  }

  #draw() {
    fill(this.button, this.#run ? t("Stop") : this.label);
    this.button.classList.toggle("primary", !this.#run);
  }
}
