// The list of conversations: new, search, rename, delete, export and import.
import { account } from "../../static/account.js";
import {
  attempt, confirm, download, fill, h, icon, iconButton, openDialog, readFile, toast,
} from "../../static/dom.js";
import { saved } from "../../static/memory.js";
import { t } from "../../static/text.js";
import { call, whoami } from "../../static/wire.js";
import { chat } from "./chat.js";
import { closeButton, uncover } from "./drawers.js";

const DAY = 86_400_000;
const list = h(".td-conversations");
const search = h("input", { type: "search", maxlength: 200, "aria-label": t("Search conversations") });
let asked = 0;
let typing;

export async function mount({ element }) {
  const { local, store_path: path } = await whoami;
  const picker = h("input", { type: "file", accept: ".json,.jsonl,.ndjson,.txt", hidden: true });
  picker.onchange = attempt(() => importFile(picker));
  search.placeholder = t("Search");
  search.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(refresh, 250);
  };
  const startNew = () => {
    uncover();
    chat.startNew();
  };
  fill(element, h("nav.td-sidebar", { "aria-label": t("Conversations") },
    h(".td-sidebar-head", h("button.btn", { onclick: startNew }, icon("add"), t("New chat")), closeButton()),
    h("label.td-search", icon("search"), search),
    list,
    h(".td-sidebar-foot",
      h("div",
        h("button.btn.quiet", { onclick: () => picker.click() }, icon("upload"), t("Import")),
        h("button.btn.quiet", { onclick: () => exportAs(null, "json") }, icon("download"), t("Export all"))),
      whereKept(path), local && strays(), picker)));
  chat.on("stored", refresh);
  chat.on("opened", markCurrent);
  refresh();
}

const refresh = attempt(async () => {
  const mine = ++asked;
  const found = await call("chat.search", { words: search.value });
  if (mine !== asked) return;
  const rows = found.map((each, i) => {
    const age = ageOf(each);
    return [(i === 0 || age !== ageOf(found[i - 1])) && h("h2", age), row(each), ownExpiry(each)];
  });
  const nothing = search.value ? t("Nothing matches.") : t("Your conversations will appear here.");
  fill(list, rows.length ? rows : h("p", nothing));
  markCurrent();
});

function ageOf({ updated }) {
  const days = Math.ceil((new Date().setHours(0, 0, 0, 0) - updated * 1000) / DAY);
  return days <= 0 ? t("Today") : days === 1 ? t("Yesterday") : t("Earlier");
}

function row(conversation) {
  const { id, title } = conversation;
  const open = attempt(() => {
    uncover();
    return chat.open(id);
  });
  return h(".td-conversation",
    h("button", { onclick: open, "data-id": id, title }, title),
    iconButton("more", t("Rename, export or delete: {title}", { title }), () => manage(conversation)));
}

/** One that was begun on a shared app still expires where the others are kept. */
function ownExpiry({ expires }) {
  if (!expires || tokendial.data.storage.days) return null;
  const date = new Date(expires * 1000).toLocaleDateString(navigator.language, { dateStyle: "medium" });
  return h("p.td-expiry", t("Will be deleted on {date} unless you go on.", { date }));
}

function markCurrent() {
  for (const button of list.querySelectorAll("[data-id]")) {
    button.setAttribute("aria-current", button.dataset.id === chat.id);
  }
}

function manage({ id, title }) {
  const name = h("input.field", { value: title, required: true, maxlength: 80, autofocus: true });
  name.setAttribute("aria-label", t("Title"));
  const rename = attempt(async (event) => {
    event.preventDefault();
    await call("chat.rename", { conversation: id, title: name.value });
    dialog.close();
    await refresh();
  });
  const remove = attempt(async () => {
    dialog.close();
    const warning = t("“{title}” and all its branches will be gone for good.", { title });
    if (await confirm(t("Delete this conversation?"), warning, t("Delete"))) await chat.delete(id);
  });
  const dialog = openDialog(t("Conversation"),
    h("form.td-inline", { onsubmit: rename }, name, h("button.btn.primary", t("Rename"))),
    h(".td-inline",
      h("button.btn", { onclick: () => exportAs(id, "markdown") }, icon("download"), "Markdown"),
      h("button.btn", { onclick: () => exportAs(id, "json") }, icon("download"), "JSON"),
      h("button.btn.quiet.td-far", { onclick: remove }, icon("trash"), t("Delete"))));
}

const exportAs = attempt(async (conversation, format) => {
  for (const { name, text } of await call("chat.export", { conversation, format })) download(name, text);
});

async function importFile(picker) {
  const [file] = picker.files;
  picker.value = "";
  const { ids, left_out: n, notices } = await call("chat.import_file", { name: file.name, data: await readFile(file) });
  const partly = n ? ` ${t("Tool calls, tool results and pictures left out: {n}.", { n })}` : "";
  toast([t("Conversations imported: {n}.", { n: ids.length }) + partly, ...notices].join(" "));
  await refresh();
  await chat.open(ids.at(-1));
}

/** On a local app, offers what was left behind by another browser, port or cleared site data. */
function strays() {
  const offer = h("p.td-kept", { hidden: true });
  const adopt = attempt(async () => {
    await call("chat.adopt");
    offer.hidden = true;
    await refresh();
  });
  const show = (n) => {
    offer.hidden = !n;
    fill(offer, t("From another browser or address: {n}.", { n }), " ",
      h("button.td-link", { onclick: adopt }, t("Bring them here")));
  };
  call("chat.strays").then(show, () => {});
  return offer;
}

function whereKept(path) {
  const { on, days, fleeting, all_expire: all } = tokendial.data.storage;
  const n = days && +days.toPrecision(3);
  const expiry = all ? t("Deleted after {n} days without use.", { n }) : t("New chats are deleted after {n} days without use.", { n });
  const where = path ? t("Kept on this computer.") : t("Kept on this server, and shown only to you.");
  const words = [
    account.name && `${t("You are signed in as {name}.", account)} `,
    on ? where : t("Not saved: held in the server's memory for an hour."),
    on && days && ` ${expiry}`,
    fleeting && ` ${t("A restart of this Space erases them.")}`,
    !saved.lasts && ` ${t("This browser blocks storage, so export a chat to keep it.")}`,
  ];
  return path ? h("details.td-kept", h("summary", words), h("code", path)) : h("p.td-kept", words);
}
