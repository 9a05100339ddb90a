// Where the visitor types: the text, attached files, send and stop, and the context meter.
import { raiseContext } from "../../models/static/larger-context.js";
import { fill, h, iconButton, isEnter, toast, undoable } from "../../static/dom.js";
import { saved } from "../../static/memory.js";
import { models } from "../../static/models.js";
import { isPicture, readShrunk } from "../../static/pictures.js";
import { settings } from "../../static/settings.js";
import { kept } from "../../static/tab-memory.js";
import { t } from "../../static/text.js";
import { draftChip, readingChip } from "./attachments.js";
import { chat } from "./chat.js";
import { draftChanged } from "./read-ahead.js";

const MAX_ATTACHMENTS = 8;
const TOUCH = matchMedia("(pointer: coarse)");

export class Composer {
  #attachments = [];
  #reading = new Set();
  #larger = null;
  #wasNew = false;
  #chips = h(".td-chips");
  #error = h(".td-error", { role: "alert" });
  #picker = h("input", { type: "file", multiple: true, hidden: true });
  #lens = h("input", { type: "file", accept: "image/*", capture: "environment", hidden: true });
  #camera = iconButton("camera", t("Take a photo"), () => this.#lens.click());
  #blind = h("p.td-note", { role: "status" });
  #send = iconButton("send", t("Send"), () => this.submit(), { "data-main": true });
  #stop = iconButton("stop", t("Stop"), () => chat.stop(), { "data-main": true });
  input = h("textarea", { rows: 1, dir: "auto", "aria-label": t("Message"), value: kept.get("draft") ?? saved.get("draft") });
  tools = h(".td-composer-tools",
    iconButton("attach", t("Attach a file"), () => this.#picker.click()), this.#picker, this.#camera);
  #box = h(".td-composer", this.#chips, this.#blind, this.input,
    h(".td-composer-row", this.tools, contextMeter(), this.#send, this.#stop));
  element = h(".td-column.td-compose", this.#error, this.#box);

  /** `onEditLast` is for the up arrow in an empty box. */
  constructor(onEditLast) {
    this.input.placeholder = t("Write a message");
    this.input.addEventListener("input", () => this.#changed());
    this.input.addEventListener("keydown", (event) => {
      // A phone's keyboard has no Shift+Enter, so there Enter makes a new line.
      const sends = !event.shiftKey && (!TOUCH.matches || event.ctrlKey || event.metaKey);
      if (isEnter(event) && sends) this.submit();
      else if (event.key === "ArrowUp" && !this.input.value && !chat.busy) onEditLast();
      else return;
      event.preventDefault();
    });
    this.#picker.onchange = () => this.#attach([...this.#picker.files]);
    this.#lens.onchange = () => this.#attach([...this.#lens.files]);
    // Anywhere on the chat's tab, or the browser would leave the page to show the file.
    const isForUs = (event) => this.#box.offsetParent && event.dataTransfer.types.includes("Files");
    addEventListener("dragover", (event) => isForUs(event) && event.preventDefault());
    addEventListener("drop", (event) => isForUs(event) && !event.defaultPrevented && this.#takeFiles(event, event.dataTransfer));
    this.input.onpaste = (event) => this.#takeFiles(event, event.clipboardData);
    const recount = () => [...this.#chips.children].forEach((chip) => chip.recount?.());
    models.on("change", recount);
    settings.on("model", recount);
    for (const [source, event] of [[models, "change"], [settings, "model"], [chat, "messages"]]) source.on(event, () => this.#enable());
    chat.on("busy", () => this.#busyChanged());
    chat.on("opened", () => fill(this.#error));
    chat.on("failed", (message) => this.#fail(message));
    chat.on("patch", (patch) => {
      if (!patch.larger_context) return;
      this.#larger = patch.larger_context;
      this.#wasNew = chat.pending?.text != null && !chat.pending.edits;
    });
    chat.on("taken", (taken) => this.#giveBack(taken));
    chat.on("returned", (taken) => this.#letGo(taken));
    new ResizeObserver(() => requestAnimationFrame(() => this.#grow())).observe(this.tools);
    saved.set("draft", ""); // where all tabs once shared it
    this.#setAttachments(kept.get("attachments") ?? []);
    this.#busyChanged();
  }

  focus() {
    if (!TOUCH.matches) this.input.focus({ preventScroll: true });
  }

  #changed() {
    kept.set("draft", this.input.value);
    this.#enable();
    this.#grow();
    draftChanged(this.input.value, this.#attachments);
  }

  #enable() {
    const blind = settings.info?.why_not.images;
    const unseen = Boolean(blind) && this.#attachments.some(isPicture);
    const earlier = blind && chat.messages.some(({ attachments }) => attachments?.some(isPicture));
    const note = unseen ? t(blind) : earlier ? t("This model cannot see pictures, so the earlier ones will be left out.") : "";
    if (note !== this.#blind.textContent) this.#blind.textContent = note;
    this.#camera.hidden = !TOUCH.matches || !settings.info || Boolean(blind);
    this.#send.disabled = unseen || this.#reading.size > 0 || (!this.input.value.trim() && !this.#attachments.length);
  }

  #grow() {
    this.input.style.height = "";
    if (this.input.value) this.input.style.height = `${this.input.scrollHeight}px`;
  }

  submit() {
    if (this.#send.disabled || chat.busy) return;
    chat.send(this.input.value.trimEnd(), this.#attachments);
    this.input.value = "";
    this.#setAttachments([]);
    this.focus();
  }

  #busyChanged() {
    const hadFocus = [this.#send, this.#stop].includes(document.activeElement);
    const sentEdit = this.#stop.hidden && chat.pending?.edits;
    this.#send.hidden = chat.busy;
    this.#stop.hidden = !chat.busy;
    if (chat.busy) fill(this.#error);
    if (hadFocus || sentEdit) this.focus();
    this.#changed();
  }

  #fail(message) {
    const offer = this.#larger && raiseContext(this.#larger, () => this.#raised());
    this.#larger = null;
    fill(this.#error, h("p", message, offer && " ", offer), iconButton("close", t("Close"), () => fill(this.#error)));
  }

  #raised() {
    fill(this.#error);
    this.focus();
    if (this.#wasNew) this.submit();
  }

  #giveBack({ text, attachments }) {
    this.input.value = [text, this.input.value].filter(Boolean).join("\n");
    this.#setAttachments([...attachments, ...this.#attachments]);
    this.focus();
  }

  #letGo({ text, attachments }) {
    const { value } = this.input;
    if (value === text || value.startsWith(`${text}\n`)) this.input.value = value.slice(text.length + 1);
    this.#setAttachments(this.#attachments.filter((file) => !attachments.some(({ name, text, digest }) => name === file.name && text === file.text && digest === file.digest)));
  }

  #takeFiles(event, data) {
    const isText = event.type === "paste" && data.types.includes("text/html") && data.getData("text/plain").trim();
    if (!data.files.length || isText) return; // copied text may bring a picture of itself
    event.preventDefault();
    this.#attach([...data.files]);
  }

  async #attach(files) {
    this.#picker.value = this.#lens.value = "";
    const remarks = [];
    const surplus = [];
    for (const file of files) {
      if (this.#attachments.length >= MAX_ATTACHMENTS) {
        surplus.push(file.name);
        continue;
      }
      const waiting = this.#chips.appendChild(readingChip(file.name));
      this.#reading.add(waiting);
      this.#changed();
      try {
        const data = await readShrunk(file);
        const { notices, ...attachment } = await chat.ask("attach", { name: file.name, data });
        remarks.push(...notices.map((notice) => t(notice)));
        this.#setAttachments([...this.#attachments, attachment]);
      } catch (error) {
        remarks.push(error.message);
      }
      this.#reading.delete(waiting);
      waiting.remove();
      this.#changed();
    }
    if (surplus.length) remarks.push(t("A message can have {limit} files, which leaves out {names}.", { limit: MAX_ATTACHMENTS, names: surplus.join(", ") }));
    if (saved.lasts && !kept.lasts("attachments")) remarks.push(t("These files are too large to outlast a reload of the page."));
    if (remarks.length) toast(remarks.join(" "));
  }

  #setAttachments(attachments) {
    this.#attachments = kept.set("attachments", attachments);
    const without = (file) => () => {
      this.#setAttachments(attachments.filter((other) => other !== file));
      this.focus();
      undoable(t("{name} was removed.", file), () => this.#setAttachments([...this.#attachments, file]));
    };
    fill(this.#chips, attachments.map((file) => draftChip(file,
      iconButton("close", t("Remove {name}", file), without(file)))), [...this.#reading]);
    this.#changed();
  }
}

function contextMeter() {
  const [ring, words] = [h("span.td-ring"), h("span")];
  const element = h(".td-meter", { role: "meter", "aria-label": t("Context used") }, ring, words);
  const lastReply = () => chat.messages.findLast((message) => message.reply)?.reply;
  let used = 0;

  function draw() {
    const limit = models.find(settings.model)?.info?.context ?? lastReply()?.context;
    element.hidden = !limit || (chat.messages.length > 0 && !lastReply()); // nothing has counted an import
    if (!limit) return;
    words.textContent = `${used.toLocaleString()} / ${limit.toLocaleString()}`;
    element.title = t("{used} of the context's {limit} tokens are used.", { used, limit });
    element.setAttribute("aria-valuenow", Math.min(used, limit));
    element.setAttribute("aria-valuemax", limit);
    element.classList.toggle("td-full", used > 0.9 * limit);
    ring.style.setProperty("--share", Math.min(used / limit, 1));
  }

  chat.on("messages", () => {
    const reply = lastReply();
    if (chat.busy && reply?.finish === null) return;
    used = reply ? reply.prompt_tokens + reply.completion_tokens : 0;
    draw();
  });
  chat.on("patch", (patch) => {
    used = patch.used ?? used;
    draw();
  });
  models.on("change", draw);
  settings.on("model", draw);
  draw();
  return element;
}
