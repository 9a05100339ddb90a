// The API tab: where programs reach the same models.
import { copy, fill, h, iconButton } from "./dom.js";
import { t } from "./text.js";

export function mount({ element }) {
  const http = window.gradio_config.root.replace(/\/$/, "");
  const ws = http.replace(/^http/, "ws");
  const addresses = [
    ["OpenAI API", `${http}/v1`],
    ["SSE", `${http}/llm`],
    ["WebSocket (JSON)", `${ws}/ws`],
    ["WebSocket (chat)", `${ws}/ws/chat`],
    ["WebSocket (duplex)", `${ws}/ws/duplex`],
    ...Object.entries(tokendial.data.endpoints),
  ];
  fill(element, h("section.td-addresses",
    h("h2", t("Use these models from a program")),
    h("dl", addresses.map(([name, address]) => h("div",
      h("dt", name),
      h("dd", h("code", address), iconButton("copy", t("Copy"), () => copy(address))))))));
}
