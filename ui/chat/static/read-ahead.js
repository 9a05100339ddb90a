// Has the model read the conversation and the draft in each pause, so that Send finds them cached.
import { models } from "../../static/models.js";
import { settings } from "../../static/settings.js";
import { chat } from "./chat.js";

const PAUSE = 600;
const MOST_CHARACTERS_A_TOKEN = 8;

/** @typedef {{ name: string, text?: string }} Attachment A picture has no text. */
/** @type {{ text: string, attachments: Attachment[] }} */
let draft = { text: "", attachments: [] };
/** @type {ReturnType<typeof setTimeout> | undefined} */
let timer;
let sent = "";
let asking = false;
let due = false; // for something other than typing, which keys must not put off

/**
 * @param {string} text
 * @param {Attachment[]} attachments
 */
export function draftChanged(text, attachments) {
  const typed = attachments === draft.attachments;
  draft = { text, attachments };
  if (!typed) readSoon();
  else if (!due) awaitPause();
}

function readSoon() {
  awaitPause();
  due = true;
}

function awaitPause() {
  clearTimeout(timer);
  timer = setTimeout(readAhead, PAUSE);
}

async function readAhead() {
  if (asking) return awaitPause();
  due = false;
  const { state, info } = models.find(settings.model) ?? {};
  if (state !== "ready" || !info?.features.includes("background") || chat.busy) return;
  const size = draft.attachments.reduce(
    (sum, { text }) => sum + (text?.length ?? 1),
    draft.text.length,
  );
  if (size > info.context * MOST_CHARACTERS_A_TOKEN) return;
  if (!size && !chat.last && !sent) return; // after a draft, an empty one ends its reading
  if (!size && chat.last?.reply?.finish === "cancelled") return; // Stop is to free the model

  const [asked, setup] = [{ parent: chat.last?.id, ...draft }, settings.toSend()];
  const prompt = JSON.stringify([asked, { ...setup, dials: null }]);
  if (prompt === sent) return;
  [sent, asking] = [prompt, true];
  await chat.ask("read_ahead", { ...asked, setup }).catch(() => {});
  asking = false;
}

chat.on("messages", readSoon);
models.on("change", awaitPause);
settings.on("change", awaitPause);
