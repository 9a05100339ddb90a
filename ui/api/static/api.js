// The API tab: the open conversation as code, beside the endpoints. See ui/api/tab.py.
import { chat } from "../../chat/static/chat.js";
import { segments } from "../../lab/static/words.js";
import { copy, fill, h, icon } from "../../static/dom.js";
import { saved } from "../../static/memory.js";
import { settings } from "../../static/settings.js";
import { kept } from "../../static/tab-memory.js";
import { t } from "../../static/text.js";
import { call } from "../../static/wire.js";
import { base, docsLink, endpoints } from "./endpoints.js";

const SETUP = {
  curl: "For bash or zsh. The reply is in choices[0].message.content.",
  Python: "Needs the openai package.",
  JavaScript: "For a browser's module script. From another site, it needs that site in --allowed-origins.",
  Responses: "Needs the openai package.",
  Anthropic: "Needs the anthropic package.",
  WebSocket: "For Python, with the websockets package.",
  ...(tokendial.data.has_embeddings && { Embeddings: "Needs the openai package." }),
};
const SECRETS = {
  key: {
    variable: "This app needs its key. Put it in the environment variable {variable}.",
    inline: "This app needs its key, in place of YOUR_API_KEY. Whoever can open your page can read it there.",
  },
  login: {
    variable: "This app needs your sign-in. Put NAME:PASSWORD in the environment variable {variable}.",
    inline: "This app needs your sign-in, in place of NAME:PASSWORD. Whoever can open your page can read it there.",
  },
};

export function mount({ element }) {
  const snippets = new Snippets();
  fill(element, h(".api",
    h("header",
      h("div",
        h("h2", t("Use these models from a program")),
        h("p", t("The same models and dials answer over HTTP and WebSockets. Any OpenAI or Anthropic client works."))),
      docsLink()),
    snippets.element,
    endpoints()));
  snippets.follow();
}

class Snippets {
  #client = Object.hasOwn(SETUP, saved.get("client")) ? saved.get("client") : "curl";
  #current = kept.get("api.current") ?? false;
  #view = null;
  #asked = 0;
  #inSight = false;
  #sources = segments(t("Settings to use"), [[false, t("As generated")], [true, t("Current dials")]], this.#current, (current) => {
    this.#current = kept.set("api.current", current);
    this.#refresh();
  });
  #clients = segments(t("Client"), Object.keys(SETUP).map((name) => [name, name]), this.#client, (name) => {
    this.#client = saved.set("client", name);
    this.#draw();
  });
  #copy = h("button.btn", { disabled: true, onclick: () => copy(this.#view.snippets[this.#client].code) }, icon("copy"), t("Copy code"));
  #code = h("code");
  #about = h(".api-about", { role: "status" });
  #notes = h(".api-notes");
  element = h("section.api-snippets",
    h(".api-heading", h("h3", t("This conversation as code")), this.#sources),
    this.#about,
    h(".api-card",
      h(".api-bar", this.#clients, this.#copy),
      h(".td-prose", h("pre", { tabindex: 0 }, this.#code)),
      this.#notes));

  /** Keeps up with the chat while the tab shows, and costs nothing while it does not. */
  follow() {
    new ResizeObserver(([{ contentRect }]) => {
      if (this.#inSight === contentRect.width > 0) return;
      this.#inSight = !this.#inSight;
      this.#refresh();
    }).observe(this.element);
    chat.on("messages", () => this.#refresh());
    settings.on("change", () => this.#view?.replays || this.#refresh());
  }

  async #refresh() {
    const asked = ++this.#asked;
    this.#copy.disabled = true; // what shows is out of date until the answer comes
    this.element.setAttribute("aria-busy", true);
    if (!this.#inSight) return;
    const { id: conversation, last } = chat;
    const example = tokendial.data.examples?.[0] || t("Explain why the sky is blue, in three sentences.");
    const args = { url: base, conversation, message: last?.id, example, setup: settings.toSend(), current: this.#current };
    let view, problem;
    try {
      view = await call("api.snippets", args);
    } catch (error) {
      problem = error.message;
    }
    if (asked !== this.#asked) return;
    this.#view = view;
    this.#sources.hidden = !last?.reply;
    fill(this.#about, view ? about(view, last) : h("p.td-note.td-bad", problem));
    this.#draw();
    this.#copy.disabled = !view;
    this.element.setAttribute("aria-busy", false);
  }

  #draw() {
    const [view, client] = [this.#view, this.#client];
    this.#code.innerHTML = view?.snippets[client].html ?? ""; // escaped by the server
    const secret = view?.needs && SECRETS[view.needs][client === "JavaScript" ? "inline" : "variable"];
    fill(this.#notes, h("p", t(SETUP[client])), secret && h("p.td-note", t(secret, view)));
  }
}

function about(view, last) {
  const facts = [view.model, t("messages: {n}", { n: view.messages }), view.seed && t("seed {n}", { n: view.seed })];
  return [h("p", t(promise(view, last))), h("p.td-facts", facts.filter(Boolean).map((fact) => h("span", fact)))];
}

/** What running the code will give. */
function promise({ replays, seed }, last) {
  if (!last && !tokendial.data.tabs.includes("chat")) return "An example with your model and dials.";
  if (!last) return "An example with your model and dials. Chat first, and your own conversation appears here.";
  if (!replays) return "Asks your last question, with the model and dials as they are set now.";
  if (!seed) return "Sends what the page sent. No seed was recorded, so the reply may differ.";
  if (["cancelled", "error", null].includes(last.reply.finish)) {
    return "Gives your last reply again, and carries on from where it stopped.";
  }
  return "Gives your last reply again, with the same messages, dials and seed.";
}
