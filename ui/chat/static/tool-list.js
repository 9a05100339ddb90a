// The panel's switches for the owner's tools, and an example for a tool of the visitor's own.
import { fill, h } from "../../static/dom.js";
import { settings } from "../../static/settings.js";
import { t } from "../../static/text.js";
import { call } from "../../static/wire.js";
import { toolbox } from "./toolbox.js";

const PAUSE = 900;
const EXAMPLE = {
  name: "get_weather",
  description: t("The weather now."),
  parameters: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
};

/** @param {{ element: HTMLElement }} widget */
export function mount({ element }) {
  const list = h(".td-tools");
  const useExample = () => {
    settings.apply({ own_tools: JSON.stringify(EXAMPLE, null, 2) });
    /** @type {HTMLElement | null} */ (document.querySelector("#td-own_tools textarea"))?.focus();
  };
  const example = h("button.td-link", { onclick: useExample }, t("Try an example tool"));

  const remarks = h("div", { role: "status" });
  let checked = "";
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let pause;

  async function check() {
    const { own_tools } = settings.value;
    const found = await call("chat.tool_remarks", { own_tools }).catch(() => ({ remarks: [] }));
    const notes = found.remarks.map((/** @type {string} */ remark) => h("p.td-note", t(remark)));
    if (own_tools === settings.value.own_tools) fill(remarks, notes);
  }

  function follow() {
    const { tools_off: off, own_tools: own } = settings.value;
    if (own !== checked) {
      checked = own;
      clearTimeout(pause);
      pause = setTimeout(check, PAUSE);
    }
    const unable = Boolean(settings.info?.why_not.tools);
    for (const box of list.querySelectorAll("input")) {
      Object.assign(box, { checked: !off.includes(box.name), disabled: unable });
    }
    example.hidden = unable || Boolean(own.trim());
  }

  function draw() {
    const problems = toolbox.problems.map((problem) => h("p.td-note", t(problem)));
    const waiting = toolbox.connecting && h("p", { role: "status" }, t("Connecting"));
    fill(list, toolbox.tools.map(row), problems, waiting, example, remarks);
    follow();
  }

  fill(element, list);
  toolbox.on("change", draw);
  settings.on("change", follow);
  draw();
}

/** @param {import("./toolbox.js").Tool} tool */
function row({ name, description, safe }) {
  const onchange = () => {
    const others = settings.value.tools_off.filter((/** @type {string} */ other) => other !== name);
    settings.apply({ tools_off: box.checked ? others : [...others, name] });
  };
  const box = h("input", { type: "checkbox", name, onchange });
  const asks = h("small", safe ? t("runs by itself") : t("asks first"));
  return h("label", { title: description }, box, h("code", name), asks);
}
