// Where programs reach the app. Only the browser knows what proxies and prefixes stand before it.
import { copy, h, icon, iconButton } from "../../static/dom.js";
import { t } from "../../static/text.js";

export const base = location.origin + location.pathname.replace(/\/+$/, "");

const ROUTES = [
  ["OpenAI API", "/v1", "Chat, responses, completions and embeddings"],
  ["Anthropic API", "", "Messages, with thinking and tools"],
  ["Tokenizer", "/tokenize", "Also /detokenize and /apply-template"],
  ["WebSocket", "/ws", "Several streams, with token probabilities"],
  ["Plain WebSocket", "/ws/chat", "Text in, text out"],
  ["Duplex WebSocket", "/ws/duplex", "Talk over the model"],
  ["Server-sent events", "/llm", "One prompt, one streamed reply"],
  ["Health", "/health", "200 once the model can answer"],
  ["Metrics", "/metrics", "For Prometheus"],
];
const PORTS = { api: "Every route, without the page", ws: "Plain WebSocket", duplex: "Duplex WebSocket", tcp: "TCP chat" };
const LOCAL = /^(localhost|127(\.\d+){3}|\[::1\])$/;

export function endpoints() {
  const address = (path) => (path.startsWith("/ws") ? base.replace(/^http/, "ws") : base) + path;
  const ports = otherPorts();
  return h("section.api-endpoints",
    h("h3", t("Endpoints")),
    h("ul", ROUTES.map(([name, path, about]) => row(t(name), address(path), t(about)))),
    ports.length > 0 && [
      h("h3", t("Other ports on the app's computer")),
      h("ul", ports.map(([name, url]) => row(t(PORTS[name] ?? name), url))),
    ]);
}

/** The app gives their addresses on its own machine, and none if it knows that it is behind a proxy. */
function otherPorts() {
  const ports = Object.entries(tokendial.data.endpoints);
  if (LOCAL.test(location.hostname)) return ports;
  if (!tokendial.data.shared || location.protocol === "https:") return []; // so a proxy or a tunnel
  return ports
    .filter(([name]) => name !== "tcp") // which may listen on that machine alone
    .map(([name, url]) => [name, url.replace(/\/\/.*:/, `//${location.hostname}:`)]);
}

export function docsLink() {
  return h("a.btn", { href: `${base}/docs`, target: "_blank", rel: "noopener" }, t("API reference"), icon("next"));
}

function row(name, url, about) {
  return h("li",
    h("div", h("p", h("strong", name), about && h("span", about)), h("code", url)),
    iconButton("copy", t("Copy {name}", { name: url }), () => copy(url)));
}
