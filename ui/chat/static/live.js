// Live mode: a pause in typing sends the message, and typing talks over the model.
import { h, icon } from "../../static/dom.js";
import { settings } from "../../static/settings.js";
import { kept } from "../../static/tab-memory.js";
import { t } from "../../static/text.js";
import { chat } from "./chat.js";

const PAUSE = 1500;
const READ_AHEAD = 500;

export function liveSwitch(composer) {
  const { input } = composer;
  const button = h("button.btn.quiet", { onclick: toggle }, icon("live"), t("Live"));
  button.title = t("Type without pressing Enter, and talk over the model");
  const placeholder = input.placeholder;
  let pause;
  let reading = null;

  function toggle() {
    chat.live = kept.set("live", !chat.live);
    draw();
    composer.focus();
  }

  function draw() {
    clearTimeout(pause);
    button.setAttribute("aria-pressed", chat.live);
    input.placeholder = chat.live ? t("Just type. The model answers when you pause.") : placeholder;
  }

  function heard(event) {
    clearTimeout(pause);
    if (!chat.live || !input.value.trim()) return;
    chat.stop();
    if (!event.isComposing) pause = setTimeout(answer, PAUSE);
    reading ??= setTimeout(readAhead, READ_AHEAD);
  }

  async function answer() {
    if (!input.value.trim()) return; // Enter has sent it
    await chat.stop();
    composer.submit();
  }

  async function readAhead() {
    const typed = { setup: settings.toSend(), parent: chat.last?.id, text: input.value };
    if (!chat.busy && typed.text.trim()) await chat.ask("listen", typed).catch(() => {});
    reading = null;
  }

  input.addEventListener("input", heard);
  input.addEventListener("compositionend", heard);
  chat.on("opened", () => clearTimeout(pause)); // the words were meant for the one that was left
  draw();
  return button;
}
