// The models on offer. The list is asked for again only while one of them is changing.
import { Emitter } from "./emitter.js";
import { call } from "./wire.js";

const PATIENCE = { loading: 400, building: 5000 };
const otherTabs = new BroadcastChannel(`tokendial models at ${window.gradio_config.root}`);

class Models extends Emitter {
  list = [];
  #timer;

  find(id) {
    return this.list.find((model) => model.id === id);
  }

  async refresh() {
    const list = await call("models");
    const wait = Math.min(...list.map((model) => PATIENCE[model.state] ?? (model.retry_after ? 1000 : Infinity)));
    clearTimeout(this.#timer);
    if (wait < Infinity) this.#timer = setTimeout(() => this.refresh().catch(() => {}), wait);
    if (JSON.stringify(list) === JSON.stringify(this.list)) return;
    const ids = (some) => some.map(({ id }) => id).join();
    if (this.list.length && ids(list) !== ids(this.list)) otherTabs.postMessage(null);
    this.list = list;
    this.emit("change");
  }

  async load(model) {
    await call("load_model", { model });
    await this.refresh();
  }
}

export const models = new Models();
otherTabs.onmessage = () => models.refresh().catch(() => {});
