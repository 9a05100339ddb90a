// The middle of the Chat tab: its bar, the transcript and the composer.
import { feedbackNotice } from "../../feedback/static/feedback.js";
import { attempt, fill, h, icon, iconButton } from "../../static/dom.js";
import { models } from "../../static/models.js";
import { settings } from "../../static/settings.js";
import { started } from "../../static/start.js";
import { t } from "../../static/text.js";
import { chat } from "./chat.js";
import { Composer } from "./composer.js";
import { drawerButton, scrim } from "./drawers.js";
import { liveSwitch } from "./live.js";
import { selector } from "./selector.js";
import { listShortcuts, listenForShortcuts } from "./shortcuts.js";
import { tokenSwitch } from "./tokens.js";
import { Transcript } from "./transcript.js";

export async function mount({ element }) {
  const transcript = new Transcript();
  const composer = new Composer(() => transcript.editLast());
  composer.tools.append(liveSwitch(composer));
  composer.element.append(feedbackNotice());
  const room = h(".td-room",
    h(".td-bar",
      drawerButton("sidebar", "sidebar", t("Conversations")),
      selector(),
      h(".td-bar-tools",
        tokenSwitch(),
        resetButton(),
        iconButton("keys", t("Keyboard shortcuts"), listShortcuts, { "data-keyboard": true }),
        drawerButton("settings", "dials", t("Settings")))),
    transcript.element,
    composer.element,
    scrim());
  fill(element, room);
  listenForShortcuts(room);
  // A conversation may arrive after the visitor has moved on to something else.
  chat.on("opened", () => document.activeElement.closest("#td-settings, .td-message") || composer.focus());
  await started;
  prime();
  room.dataset.ready = "";
  if (window.top === window && document.activeElement === document.body) composer.focus(); // in an iframe, focus would scroll its parent
}

let primed;

/** Has the model read the system prompt now, if it is one of the owner's. */
function prime() {
  const { model, system } = settings;
  const ready = models.find(model)?.state === "ready" && tokendial.data.prompts.includes(system);
  if (!ready || primed === model + system) return;
  primed = model + system;
  chat.ask("prime", { model, system }).catch(() => {});
}

models.on("change", prime);
settings.on("change", prime);

function resetButton() {
  const reset = attempt(() => chat.delete(chat.id, chat.updated));
  const button = h("button.btn.quiet", { onclick: reset, "aria-label": t("Reset") }, icon("trash"), h("span", t("Reset")));
  button.title = t("Delete this conversation. To keep it, start a new chat instead.");
  const draw = () => (button.disabled = !chat.messages.length);
  chat.on("messages", draw);
  draw();
  return button;
}
