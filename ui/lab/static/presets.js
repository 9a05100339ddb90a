// The preset menu above the chat's dials, and the dialogs behind it.
import { attempt, copy, download, fill, h, iconButton, isEnter, openDialog, readFile, toast } from "../../static/dom.js";
import { saved } from "../../static/memory.js";
import { models } from "../../static/models.js";
import { settings } from "../../static/settings.js";
import { t } from "../../static/text.js";
import { call } from "../../static/wire.js";
import { library, moved } from "./library.js";
import { addPresets, deletePreset, savePreset } from "./own-presets.js";
import { describe, dialName, dialOf, fileButton, notes, segments } from "./words.js";

export function presetBar() {
  const menu = h("select.field", { "aria-label": t("Preset") });
  const draw = () => library.fillMenu(menu, settings.value.model, settings.dials(), library.chatLoans, (dials, loans, wereCustom) => {
    library.chatLoans = loans;
    if (wereCustom) settings.replace({ dials }, t("The preset has replaced your dials."));
    else settings.apply({ dials });
  });
  for (const source of [library, settings, models]) source.on("change", draw);
  draw();
  return h(".lab-presets", h("span", t("Preset")), menu,
    presetsButton(() => settings.dials()),
    iconButton("code", t("Take these dials elsewhere"), attempt(takeElsewhere)));
}

export const presetsButton = (readDials) => iconButton("add", t("Save and manage presets"), () => manage(readDials));

/** A link has a parameter for each dial: `?temperature=0.7&stop=["END"]`. */
function link() {
  const url = new URL(location.pathname, location.href);
  const dials = { temperature: dialOf("temperature").neutral, ...settings.dials() };
  for (const [name, value] of Object.entries(dials)) {
    if (value != null) url.searchParams.set(name, typeof value === "object" ? JSON.stringify(value) : value);
  }
  return url.href;
}

export async function followLink() {
  const url = new URL(location.href);
  const given = [...url.searchParams].filter(([name]) => dialOf(name));
  if (!given.length) return;
  const read = (name, text) => {
    try {
      const value = JSON.parse(text);
      return name === "seed" || (Array.isArray(dialOf(name).neutral) && typeof value !== "string" && !Array.isArray(value)) ? text : value;
    } catch {
      return text;
    }
  };
  // Otherwise a reload would undo whatever was changed since.
  for (const [name] of given) url.searchParams.delete(name);
  history.replaceState(history.state, "", url);
  const dials = Object.fromEntries(given.map(([name, text]) => [name, read(name, text)]));
  const checked = { dials: await call("presets.check", { dials }) };
  const words = t("The link has set the dials.");
  if (settings.unsent) return settings.replace(checked, words);
  settings.apply(checked);
  toast(words);
}

let redrawList = null;
library.on("change", () => redrawList?.());

function manage(readDials) {
  const name = h("input.field", {
    maxlength: 60, autofocus: true, placeholder: t("A name for the current dials"), "aria-label": t("Preset name"),
    onkeydown: (event) => isEnter(event) && save(),
  });
  const list = h("ul.lab-list");
  const problem = h("p.lab-error", { role: "alert" });
  const exporter = h("button.btn", {
    onclick: () => download("tokendial-presets.json", JSON.stringify({ version: 1, presets: library.own }, null, 2)),
  }, t("Export"));

  function save() {
    if (!name.value.trim()) return name.focus();
    savePreset(name.value.trim(), moved(readDials()));
    name.value = "";
  }

  async function load(file) {
    try {
      const { presets, notices } = await call("presets.read", { name: file.name, data: await readFile(file) });
      addPresets(presets);
      fill(problem, notices.map((notice) => t(notice)).join(" "));
    } catch (error) {
      fill(problem, error.message);
    }
  }

  function draw() {
    const own = Object.entries(library.own);
    const hadFocus = list.contains(document.activeElement);
    exporter.disabled = !own.length;
    fill(problem);
    fill(list, own.map(([title, dials]) => h("li",
      h("span", h("strong", title), h("small", describe(moved(dials)))),
      iconButton("trash", t("Delete {name}", { name: title }), () => deletePreset(title, dials)))));
    if (hadFocus) name.focus();
  }

  draw();
  redrawList = draw;
  openDialog(t("Your presets"),
    h("p", describe(moved(readDials())) || t("No dial is on")),
    h(".lab-inline", name, h("button.btn.primary", { onclick: save }, t("Save"))), list, problem,
    h(".lab-inline", fileButton(t("Import"), ".json,.yaml,.yml", load), exporter),
    h("p.lab-note", saved.lasts ? t("They are kept in this browser.") : t("This browser blocks storage here. Export them to keep them.")));
}

async function takeElsewhere() {
  const targets = {
    [t("Link")]: { text: link(), use: "Opens this app with the same dials.", lacks: [], notes: [] },
    ...await call("presets.targets", { dials: settings.dials() }),
  };
  const body = h(".lab-target");
  const show = (name) => {
    const { text, use, lacks, notes: differences } = targets[name];
    const missing = t("It has no such dial, so this is left out: {dials}.", { dials: lacks.map(dialName).join(", ") });
    fill(body, h("p", t(use)), h("pre", { tabindex: 0 }, text),
      lacks.length > 0 && h("p.lab-note.warn", missing), notes(differences),
      h("button.btn.primary", { onclick: () => copy(text) }, t("Copy")));
  };
  const names = Object.keys(targets);
  show(names[0]);
  openDialog(t("Take these dials elsewhere"), segments(t("Where to"), names.map((name) => [name, name]), names[0], show), body);
}
