// Thumbs under each reply. Nothing leaves until the visitor has seen the notice and pressed Send.
import { chat } from "../../chat/static/chat.js";
import { h, icon, iconButton, openDialog, toast } from "../../static/dom.js";
import { t } from "../../static/text.js";
import { call } from "../../static/wire.js";

const { feedback } = tokendial.data;
const RATINGS = { up: "Good reply", down: "Bad reply" };
const given = new Map(); // conversation id -> a promise of this visitor's feedback, by message

/** The standing line under the composer, if the owner collects feedback. */
export function feedbackNotice() {
  return feedback ? h("p.feedback-notice", t("If you rate a reply, its conversation goes to this demo's owner.")) : "";
}

function givenIn(conversation) {
  if (!given.has(conversation)) given.set(conversation, call("feedback.given", { conversation }).catch(() => ({})));
  return given.get(conversation);
}

function thumbs(where) {
  const buttons = Object.entries(RATINGS).map(([rating, label]) =>
    iconButton("thumb", t(label), () => ask(where, rating, show), { "data-rating": rating, "aria-haspopup": "dialog" }));
  async function show() {
    const chosen = (await givenIn(where.conversation))[where.message]?.rating;
    for (const button of buttons) button.setAttribute("aria-pressed", button.dataset.rating === chosen);
  }
  show();
  return buttons;
}

async function ask(where, rating, onChange) {
  const mine = await givenIn(where.conversation);
  const before = mine[where.message];
  const comment = h("textarea.field", {
    rows: 3,
    dir: "auto",
    autofocus: true,
    maxlength: feedback.max_comment,
    value: before?.comment,
    "aria-label": t("Comment"),
    placeholder: t(rating === "up" ? "What was good about it? (optional)" : "What went wrong? (optional)"),
  });
  const problem = h("p.td-note.td-bad", { role: "alert", hidden: true });

  async function submit(name, verdict, thanks) {
    try {
      await call(`feedback.${name}`, { ...where, ...verdict });
    } catch (error) {
      return Object.assign(problem, { hidden: false, textContent: error.message }); // the comment stays
    }
    mine[where.message] = verdict;
    dialog.close();
    toast(thanks);
    onChange();
  }

  const send = () => submit("send", { rating, comment: comment.value }, t("Thank you. Your feedback was sent."));
  const withdraw = () => submit("withdraw", {}, t("Your feedback was withdrawn."));
  const dialog = openDialog(t(RATINGS[rating]), comment, terms(), problem, h(".td-dialog-actions",
    before?.rating && h("button.btn.quiet.feedback-withdraw", { onclick: withdraw }, t("Withdraw")),
    h("button.btn", { onclick: () => dialog.close() }, t("Cancel")),
    h("button.btn.primary", { onclick: send }, t("Send feedback"))));
}

function terms() {
  return h(".feedback-terms", icon("upload"), h("div",
    h("p", t("This demo's owner gets your rating and comment, this reply, and the messages, files and settings that led to it. Your name and network address are not included. Deleting the chat does not take feedback back.")),
    feedback.synced && h("p", t("A copy goes to the owner's private dataset on Hugging Face, and stays there even if you withdraw it.")),
    feedback.notice && h("p", { dir: "auto" }, feedback.notice)));
}

chat.on("reply", ({ message, element, writing }) => {
  if (!feedback || writing || !message.reply?.finish) return;
  element.querySelector(".td-actions").append(...thumbs({ conversation: chat.id, message: message.id }));
});
