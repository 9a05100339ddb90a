// One message: the visitor's as plain text, the model's as Markdown or tokens, each with its buttons.
import { attempt, copy, fill, h, icon, iconButton, isEnter, openDialog } from "../../static/dom.js";
import { t } from "../../static/text.js";
import { chat } from "./chat.js";
import { Prose } from "./prose.js";

const ENDINGS = {
  length: "Cut off at the token limit.",
  context: "Cut off: the context is full.",
  cancelled: "Stopped.",
  null: "Cut off: the app stopped during this reply.",
};

export const messageFor = ({ role }) => (role === "user" ? new Question() : new Answer());

export function bubble({ text, attachments = [] }) {
  const files = attachments.map((file) => h("span.td-chip", icon("file"), h("span", file.name ?? file)));
  return [files.length > 0 && h(".td-chips", files), text && h(".td-bubble", { dir: "auto" }, text)];
}

class Question {
  element = h("article.td-message.td-user", { "aria-label": t("You") });

  show(message, { last }) {
    this.message = message;
    const actions = h(".td-actions",
      flipper(message),
      iconButton("copy", t("Copy"), () => copy(message.text)),
      iconButton("edit", t("Edit"), () => this.edit()),
      last && iconButton("retry", t("Answer this"), () => chat.retry(message)));
    this.restore = () => fill(this.element, bubble(message), actions);
    this.restore();
  }

  edit() {
    const area = h("textarea.field", { value: this.message.text, "aria-label": t("Edit") });
    const send = () => {
      if (!area.value.trim()) return;
      this.restore();
      chat.edit(this.message, area.value);
    };
    area.onkeydown = (event) => {
      if (event.key === "Escape" && !event.isComposing) this.restore();
      else if (isEnter(event) && !event.shiftKey) send();
      else return;
      event.preventDefault();
    };
    fill(this.element, h(".td-editor", area, h(".td-dialog-actions",
      h("button.btn", { onclick: this.restore }, t("Cancel")),
      h("button.btn.primary", { onclick: send }, t("Send again")))));
    area.focus();
    area.selectionStart = area.value.length;
  }
}

class Answer {
  #answer = new Prose();
  #thinking = new Prose();
  #summary = h("summary", t("Thinking"));
  #fold = h("details.td-thinking", { hidden: true }, this.#summary, this.#thinking.element);
  #body = h(".td-answer", { dir: "auto" }, this.#answer.element);
  #foot = h(".td-foot");
  element = h("article.td-message.td-assistant", { "aria-label": t("Model") },
    this.#fold, this.#body, this.#foot);

  show(message, { last, writing }) {
    if (message !== this.message) {
      this.#answer.show(message.blocks);
      this.#thinking.show(message.thinking);
      this.#fold.hidden = !message.thinking.length;
    }
    this.message = message;
    this.element.setAttribute("aria-busy", writing);
    this.#fold.classList.remove("td-active");
    fill(this.#foot, !writing && [notes(message), h(".td-under", actions(message, last), facts(message))]);
    chat.emit("reply", { message, element: this.element, writing });
  }

  patch({ answer, thinking }) {
    if (thinking) this.#thinking.patch(thinking);
    if (answer) this.#answer.patch(answer);
    if (thinking) this.#fold.hidden = false;
    if (thinking || answer) this.#fold.classList.toggle("td-active", !answer);
  }
}

function actions(message, last) {
  // The second click of a double one would land on the exchange that has moved into its place.
  const undo = attempt((event) => event.detail < 2 && chat.undo(message));
  return h(".td-actions",
    flipper(message),
    iconButton("copy", t("Copy"), () => copy(message.text)),
    iconButton("retry", t("Retry"), () => chat.retry(message)),
    last && iconButton("undo", t("Undo this exchange"), undo),
    message.reply && iconButton("code", t("Show the prompt"), attempt(() => showPrompt(message))));
}

function flipper({ id, siblings }) {
  if (siblings.length < 2) return null;
  const at = siblings.indexOf(id);
  const step = (symbol, label, to) =>
    iconButton(symbol, label, attempt(() => chat.flip(siblings[to])), { disabled: !siblings[to] });
  return h(".td-flipper",
    step("left", t("Previous version"), at - 1),
    h("span", `${at + 1}/${siblings.length}`),
    step("right", t("Next version"), at + 1));
}

function facts({ reply }) {
  if (!reply) return null;
  const { engine, tokens_per_second: speed, first_token: wait, seed } = reply;
  const parts = [
    engine,
    speed != null && t("{n} tok/s", { n: speed.toFixed(speed < 10 ? 1 : 0) }),
    wait != null && t("{n} s to first token", { n: wait.toFixed(2) }),
    seed != null && t("seed {n}", { n: seed }),
  ];
  return h("p.td-facts", { title: reply.model }, parts.filter(Boolean).map((part) => h("span", part)));
}

function notes(message) {
  const { reply } = message;
  if (!reply) return null;
  const dropped = "The context is full. Oldest messages that the model did not see: {n}.";
  const ending = reply.finish === "error" ? reply.error : ENDINGS[reply.finish];
  const resume = h("button.td-link", { onclick: () => chat.branch(message) }, t("Continue"));
  return [
    reply.dropped_messages > 0 && h("p.td-note", t(dropped, { n: reply.dropped_messages })),
    reply.notices.map((notice) => h("p.td-note", notice)),
    ending && h(reply.error ? "p.td-note.td-bad" : "p.td-note", t(ending), " ", resume),
  ];
}

async function showPrompt(message) {
  const { text, tokens, exact } = await chat.ask("prompt", { message: message.id });
  const about = exact
    ? t("This is exactly what the model read: {n} tokens.", { n: tokens })
    : t("The exact prompt is not known for this reply. These are its messages.");
  openDialog(t("The prompt"), h("p", about), h("pre.td-verbatim", { tabindex: 0 }, text),
    h(".td-dialog-actions", h("button.btn", { onclick: () => copy(text) }, t("Copy"))));
}
