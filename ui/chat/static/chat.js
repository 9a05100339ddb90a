// The open conversation, and everything that can be done to it. Other modules draw it.
//
// Events: "messages" (the branch on show changed), "patch" (the last reply grew), "busy",
// "stored" (the list of conversations changed), "failed", and "taken" (text for the composer).
import { Emitter } from "../../static/emitter.js";
import { randomId, saved } from "../../static/memory.js";
import { models } from "../../static/models.js";
import { settings } from "../../static/settings.js";
import { call, stream } from "../../static/wire.js";

class Chat extends Emitter {
  id = randomId();
  /** The branch on show, as ui/chat/views.py describes it. */
  messages = [];
  /** A message that was sent, and that the engine has not accepted yet. */
  pending = null;
  showsTokens = saved.get("tokens") ?? false;
  live = false;
  #run = null;
  #undoing = false;
  #ended = Promise.resolve();

  get busy() {
    return this.#run !== null;
  }

  get last() {
    return this.messages.at(-1);
  }

  /** Asks the server about this conversation. See ui/chat/history.py. */
  ask(name, args) {
    return call(`chat.${name}`, { conversation: this.id, ...args });
  }

  async open(id, { restore = true } = {}) {
    await this.stop();
    const view = await call("chat.open", { conversation: id });
    this.#switchTo(view.messages.length ? id : randomId(), view.messages);
    if (restore && view.messages.length) await settings.apply(view.settings);
  }

  async startNew() {
    await this.stop();
    this.#switchTo(randomId(), []);
  }

  async delete(id) {
    if (id === this.id) await this.stop();
    await call("chat.delete", { conversation: id });
    if (id === this.id) await this.startNew();
    this.emit("stored");
  }

  async send(text, attachments = []) {
    await this.stop();
    const accepted = await this.#reply({ parent: this.last?.id, text, attachments });
    if (!accepted) this.emit("taken", { text, attachments });
  }

  async edit(message, text) {
    const accepted = await this.#reply({ parent: message.parent, edits: message.id, text });
    if (!accepted) this.emit("taken", { text, attachments: [] });
  }

  retry(message) {
    return this.#reply({ parent: message.role === "user" ? message.id : message.parent });
  }

  /** With no `index`, this continues the reply from its end. */
  branch(message, { index, choice } = {}) {
    return this.#reply({ parent: message.parent, branch: { message: message.id, index, choice } });
  }

  async flip(message) {
    await this.stop();
    this.#show((await this.ask("flip", { message })).messages);
  }

  /** Takes back the exchange that ends with `reply`, unless there is more than this tab has shown. */
  async undo(reply) {
    const end = this.messages.findIndex(({ id }) => id === reply.id) + 1;
    const start = this.messages.slice(0, end).findLastIndex(({ role }) => role === "user");
    if (start < 0 || this.#undoing) return;
    const [question, ...replies] = this.messages.slice(start, end);
    const seen = [question.id, ...replies.flatMap(({ siblings }) => siblings)];
    this.#undoing = true;
    try {
      await this.stop();
      const view = await this.ask("undo", { message: question.id, seen });
      this.#show(view.messages);
      this.emit("taken", view.taken);
    } catch (error) {
      this.#show((await this.ask("open")).messages);
      throw error;
    } finally {
      this.#undoing = false;
      this.emit("stored");
    }
  }

  async stop() {
    while (this.#run) {
      this.#run.stop();
      await this.#ended;
    }
  }

  showTokens(on) {
    this.showsTokens = saved.set("tokens", on);
    this.emit("messages");
  }

  /** See `Ask` in ui/chat/turn.py. Resolves to whether the engine accepted it. */
  async #reply(ask) {
    await settings.settled();
    do await this.stop();
    while (this.busy); // two clicks may both have waited for the same reply to stop
    const modes = { tokens: this.showsTokens, live: this.live && !ask.branch };
    this.#run = stream("chat.reply", { conversation: this.id, ...modes, ...ask });
    this.pending = ask;
    this.emit("busy");
    return (this.#ended = this.#read(this.#run));
  }

  async #read(run) {
    let accepted = false;
    try {
      for await (const { messages, ...patch } of run) {
        if (messages) this.#merge(messages);
        if (messages && !accepted) this.emit("stored");
        accepted ||= Boolean(messages);
        this.emit("patch", patch);
      }
    } catch (error) {
      this.emit("failed", error.message);
      // What was written so far is in the store, if the app is still there to ask.
      const view = accepted && (await this.ask("open").catch(() => null));
      if (view) this.messages = view.messages;
    }
    this.#run = this.pending = null;
    this.emit("busy");
    if (models.find(settings.model)?.state !== "ready") models.refresh().catch(() => {});
    return accepted;
  }

  /** Puts messages after their parent, in place of whatever followed it. */
  #merge(messages) {
    const kept = this.messages.findIndex(({ id }) => id === messages[0].parent) + 1;
    this.pending = null;
    this.#show([...this.messages.slice(0, kept), ...messages]);
  }

  #show(messages) {
    this.messages = messages;
    saved.set("conversation", messages.length ? this.id : null);
    this.emit("messages");
  }

  #switchTo(id, messages) {
    this.id = id;
    this.#show(messages);
    this.emit("opened");
  }
}

export const chat = new Chat();
