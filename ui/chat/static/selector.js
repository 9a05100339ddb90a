// The model and engine selector.
import { attempt, fill, h, icon, iconButton, openDialog } from "../../static/dom.js";
import { models } from "../../static/models.js";
import { settings } from "../../static/settings.js";
import { t } from "../../static/text.js";
import { call, whoami } from "../../static/wire.js";

const BLOCKED = ["unavailable", "building"];
const STATES = { ready: "Loaded", failed: "Failed", building: "Building", unavailable: "Unavailable" };

export function selector() {
  const button = h("button.td-selector", { "aria-haspopup": "dialog", title: t("Choose a model") });
  const list = h("ul.td-models");

  function draw() {
    const model = models.find(settings.model);
    if (!model) return;
    const detail = model.state === "ready" || model.state === "idle" ? model.engine : stateOf(model);
    fill(button, dot(model), h("strong", model.name), h("span.td-engine", detail), icon("down"),
      progressOf(model));
    if (list.isConnected) drawList(list);
  }

  let local = false;
  whoami.then((visitor) => (local = visitor.local));
  button.onclick = () => {
    drawList(list);
    openDialog(t("Choose a model"), list, local && adder());
    list.querySelector("[aria-current=true]")?.focus();
    attempt(() => models.refresh())();
  };
  models.on("change", draw);
  settings.on("model", draw);
  return button;
}

function stateOf({ state, detail, fraction, on_disk: onDisk, source }) {
  if (state === "loading") return t(detail) + (fraction == null ? "…" : ` ${Math.round(fraction * 100)}%`);
  if (state !== "idle") return t(STATES[state]);
  if (source.includes("://")) return t("Remote");
  return onDisk ? t("On disk") : t("To download or convert");
}

const dot = ({ state }) => h("span.td-dot", { "data-state": state });

function progressOf({ state, fraction }) {
  const known = fraction == null ? {} : { value: fraction };
  return state === "loading" && h("progress", { "aria-hidden": true, ...known });
}

function drawList(list) {
  const focused = document.activeElement?.dataset.model;
  fill(list, models.list.map(row));
  [...list.querySelectorAll("[data-model]")].find(({ dataset }) => dataset.model === focused)?.focus();
}

function row(model) {
  const blocked = BLOCKED.includes(model.state);
  const choose = attempt(async (event) => {
    if (blocked) return;
    if (model.state === "ready") event.target.closest("dialog").close();
    await use(model.id);
  });
  const remove = attempt(async () => {
    await call("remove_model", { model: model.id });
    await models.refresh();
  });
  const state = { "aria-current": model.id === settings.model, "aria-disabled": blocked };
  return h("li",
    h("button.td-model", { onclick: choose, "data-model": model.id, title: model.id, ...state },
      dot(model),
      h("strong", model.name),
      h("span.td-engine", model.engine),
      h("span.td-state", stateOf(model)),
      (blocked || model.state === "failed") && h("span.td-reason", model.detail),
      progressOf(model)),
    model.removable && iconButton("trash", t("Remove {name}", model), remove));
}

/** Chooses a model. The list stays open while it loads, to show progress or the failure. */
async function use(id) {
  await Promise.all([settings.apply({ model: id }), models.load(id)]);
  closeIfReady();
}

let awaited = false;

function closeIfReady() {
  const dialog = document.querySelector("dialog:has(.td-models)");
  awaited = Boolean(dialog) && models.find(settings.model)?.state === "loading";
  if (models.find(settings.model)?.state === "ready") dialog?.close();
}

models.on("change", () => awaited && closeIfReady());

function adder() {
  const input = h("input.field", { required: true, spellcheck: "false", "aria-label": t("Add a model") });
  input.placeholder = "HuggingFaceTB/SmolLM2-1.7B-Instruct";
  const problem = h("p.td-note.td-bad", { role: "alert" });
  async function add(event) {
    event.preventDefault();
    fill(problem);
    try {
      const id = await call("add_model", { model: input.value });
      input.value = "";
      await models.refresh();
      await use(id);
    } catch (error) {
      fill(problem, error.message);
    }
  }
  return h("form.td-adder", { onsubmit: add },
    h("h3", t("Add a model")),
    h("p", t("A hub repository, a folder, a GGUF file, or openai:http://host:port/v1")),
    h("div", input, h("button.btn", t("Add"))),
    problem);
}
