// The model and engine selector.
import { Adder } from "../../models/static/adder.js";
import { ModelList, dot, progressOf, stateOf } from "../../models/static/model-list.js";
import { openModelSettings } from "../../models/static/model-settings.js";
import { attempt, fill, h, icon, openDialog, undoable } from "../../static/dom.js";
import { models } from "../../static/models.js";
import { settings } from "../../static/settings.js";
import { t } from "../../static/text.js";
import { call, whoami } from "../../static/wire.js";

export function selector() {
  const button = h("button.td-selector", { "aria-haspopup": "dialog", title: t("Choose a model") });
  const list = new ModelList({ choose, remove, configure: attempt(openModelSettings) });

  function draw() {
    const model = models.find(settings.model);
    if (!model) return;
    const detail = model.state === "ready" || model.state === "idle" ? model.engine : stateOf(model);
    fill(button, dot(model), h("strong", model.name), h("span.td-engine", detail), icon("down"),
      progressOf(model));
    if (list.element.isConnected) list.show(models.list, settings.model);
  }

  let local = false;
  whoami.then((visitor) => (local = visitor.local));
  button.onclick = () => {
    list.show(models.list, settings.model);
    openDialog(t("Choose a model"), list.element, local && new Adder(async (id) => {
      await use(id);
      list.focus();
    }).element);
    list.focus();
    attempt(() => models.refresh())();
  };
  models.on("change", draw);
  settings.on("model", draw);
  draw();
  return button;
}

const choose = attempt(async (model) => {
  if (model.state === "ready") document.querySelector("dialog:has(.td-models)").close();
  await use(model.id);
});

const remove = attempt(async (engines) => {
  const forEach = async (action) => {
    for (const { id } of engines) await call(action, { model: id });
    await models.refresh();
  };
  const chosen = engines.find(({ id }) => id === settings.model);
  await forEach("remove_model");
  undoable(t("{name} was removed from the list.", engines[0]), async () => {
    await forEach("add_model");
    if (chosen) settings.apply({ model: chosen.id });
  });
});

/** Chooses a model. The list stays open while it loads, to show progress or the failure. */
async function use(id) {
  settings.apply({ model: id });
  await models.load(id);
  closeIfReady();
}

let awaited = false;

function closeIfReady() {
  const dialog = document.querySelector("dialog:has(.td-models)");
  awaited = Boolean(dialog) && models.find(settings.model)?.state === "loading";
  if (models.find(settings.model)?.state === "ready") dialog?.close();
}

models.on("change", () => awaited && closeIfReady());
