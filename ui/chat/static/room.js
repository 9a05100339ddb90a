// The middle of the Chat tab: its bar, the transcript and the composer.
import { feedbackNotice } from "../../feedback/static/feedback.js";
import { attempt, confirm, fill, h, icon, iconButton } from "../../static/dom.js";
import { saved } from "../../static/memory.js";
import { models } from "../../static/models.js";
import { settings } from "../../static/settings.js";
import { t } from "../../static/text.js";
import { whoami } from "../../static/wire.js";
import { chat } from "./chat.js";
import { Composer } from "./composer.js";
import { drawerButton, scrim } from "./drawers.js";
import { liveSwitch } from "./live.js";
import { selector } from "./selector.js";
import { listShortcuts, listenForShortcuts } from "./shortcuts.js";
import { tokenSwitch } from "./tokens.js";
import { Transcript } from "./transcript.js";

// A link may carry dials of its own, which the last conversation's must not replace.
const query = new URL(performance.getEntriesByType("navigation")[0]?.name ?? location.href).searchParams;
const LINK_HAS_DIALS = settings.schema.some(({ name }) => query.has(name));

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
        h("button.btn.quiet", { onclick: reset, "aria-label": t("Reset") }, icon("trash"), h("span", t("Reset"))),
        iconButton("keys", t("Keyboard shortcuts"), listShortcuts, { "data-keyboard": true }),
        drawerButton("settings", "dials", t("Settings")))),
    transcript.element,
    composer.element,
    scrim());
  fill(element, room);
  listenForShortcuts(room);
  chat.on("opened", () => composer.focus());
  await Promise.all([resume(), whoami]);
  room.dataset.ready = "";
  if (window.top === window) composer.focus(); // in an iframe, focus would scroll its parent
}

const resume = attempt(async () => {
  await models.refresh();
  const last = saved.get("conversation");
  if (last) await chat.open(last, { restore: !LINK_HAS_DIALS });
  await settings.apply();
});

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

const reset = attempt(async () => {
  if (!chat.messages.length && !chat.busy) return;
  const warning = t("Its messages and branches will be deleted. To keep them, start a new chat instead.");
  if (await confirm(t("Reset this conversation?"), warning, t("Reset"))) await chat.delete(chat.id);
});
