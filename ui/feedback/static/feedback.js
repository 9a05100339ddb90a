// Thumbs under each reply. Nothing leaves until the visitor has seen the notice and pressed Send.
import { chat } from "../../chat/static/chat.js";
import { h, icon, iconButton, openDialog, toast } from "../../static/dom.js";
import { t } from "../../static/text.js";
import { call } from "../../static/wire.js";

const { feedback } = tokendial.data;
const RATINGS = { up: "Good reply", down: "Bad reply" };
let given = { conversation: null, verdicts: {} }; // this visitor's feedback there, by message
let reading = 0;
let asking = false;

/** The standing line under the composer, if the owner collects feedback. */
export function feedbackNotice() {
  return feedback ? h("p.feedback-notice", t("If you rate a reply, its conversation goes to this demo's owner.")) : "";
}

/** Another tab or browser may have rated a reply, so this is read whenever the conversation is. */
async function readGiven() {
  const [mine, conversation] = [++reading, chat.id];
  if (given.conversation !== conversation) given = { conversation, verdicts: {} };
  await null; // opening a conversation asks several times at once
  if (mine !== reading || !chat.messages.some(({ reply }) => reply?.has_trace)) return;
  const verdicts = await call("feedback.given", { conversation }).catch(() => null);
  if (!verdicts || mine !== reading) return verdicts;
  given.verdicts = verdicts;
  markAll();
  return verdicts;
}

function mark(button) {
  button.setAttribute("aria-pressed", given.verdicts[button.dataset.reply]?.rating === button.dataset.rating);
  return button;
}

function markAll() {
  document.querySelectorAll("#tokendial [data-rating]").forEach(mark);
}

function thumbs(where) {
  return Object.entries(RATINGS).map(([rating, label]) => mark(
    iconButton("thumb", t(label), () => ask(where, rating), { "data-rating": rating, "data-reply": where.message, "aria-haspopup": "dialog" })));
}

async function ask(where, rating) {
  if (asking) return;
  asking = true;
  const before = ((await readGiven()) ?? given.verdicts)[where.message];
  asking = false;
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
    given.verdicts[where.message] = verdict;
    dialog.close();
    toast(thanks);
    markAll();
    readGiven();
    chat.announce(where.conversation);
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
  if (!feedback || writing || !message.reply?.has_trace) return;
  if (given.conversation !== chat.id) readGiven();
  element.querySelector(".td-actions").append(...thumbs({ conversation: chat.id, message: message.id }));
});

if (feedback) for (const event of ["opened", "refreshed"]) chat.on(event, readGiven);
