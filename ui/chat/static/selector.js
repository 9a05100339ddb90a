// The model and engine selector.
import { ModelList, dot, progressOf, stateOf } from "../../models/static/model-list.js";
import { attempt, fill, h, icon, openDialog, undoable } from "../../static/dom.js";
import { models } from "../../static/models.js";
import { settings } from "../../static/settings.js";
import { t } from "../../static/text.js";
import { call, whoami } from "../../static/wire.js";

export function selector() {
  const button = h("button.td-selector", { "aria-haspopup": "dialog", title: t("Choose a model") });
  const list = new ModelList({ choose, remove });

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
    openDialog(t("Choose a model"), list.element, local && adder());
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
  await forEach("remove_model");
  undoable(t("{name} was removed from the list.", engines[0]), () => forEach("add_model"));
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
