// The tools that the app will run for this visitor. See ui/chat/tools.py.
import { Emitter } from "../../static/emitter.js";
import { call, insist } from "../../static/wire.js";

/** @typedef {{ name: string, description: string, safe: boolean }} Tool */

class Toolbox extends Emitter {
  /** @type {Tool[]} */
  tools = [];
  /** @type {string[]} */
  problems = [];
  connecting = false;

  /** @param {string} name */
  has(name) {
    return this.tools.some((tool) => tool.name === name);
  }

  async refresh() {
    do {
      Object.assign(this, await insist(() => call("chat.tools")));
      this.emit("change");
    } while (this.connecting);
  }
}

export const toolbox = new Toolbox();
if (tokendial.data.has_tools) toolbox.refresh().catch(() => {});
addEventListener("focus", () => toolbox.problems.length && toolbox.refresh().catch(() => {}));
