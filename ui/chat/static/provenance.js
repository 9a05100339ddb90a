// The dialog that says what made a reply: its setup, and the prompt that the model read.

import { moved } from "../../lab/static/library.js";
import { describe } from "../../lab/static/words.js";
import { copy, h, openDialog, toast } from "../../static/dom.js";
import { formOf } from "../../static/forms.js";
import { models } from "../../static/models.js";
import { settings } from "../../static/settings.js";
import { t } from "../../static/text.js";
import { describeThinking } from "../../static/thinking.js";
import { chat } from "./chat.js";

/** @param {{ id: string, reply: { seed: string | null } }} message */
export async function showPrompt({ id, reply }) {
  const { text, tokens, exact, setup: own } = await chat.ask("prompt", { message: id });
  const setup = { ...own, dials: { ...own.dials, seed: reply.seed } };
  const about = exact
    ? t("This is exactly what the model read: {n} tokens.", { n: tokens })
    : t("The exact prompt is not known for this reply. These are its messages.");
  const use = () => {
    dialog.close();
    settings.use(setup);
    toast(t("The chat now uses these settings."));
  };
  const dialog = openDialog(
    t("The prompt"),
    listOf(setup),
    h("p", about),
    h("pre.td-verbatim", { tabindex: 0 }, text),
    h(
      ".td-dialog-actions",
      models.find(setup.model) && h("button.btn", { onclick: use }, t("Use these settings")),
      h("button.btn", { onclick: () => copy(text) }, t("Copy")),
    ),
  );
}

/** @param {Record<string, any>} setup */
function listOf({ model, dials, start, schema, form, ...rest }) {
  const rows = [
    [t("Model"), model],
    [t("Sampling"), describe(moved(dials))],
    [t("Thinking"), describeThinking(rest)],
    [t("Start the reply with"), start],
    [formOf(form).label, schema],
  ].filter(([, value]) => value);
  return h(
    "dl.td-setup",
    rows.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}
