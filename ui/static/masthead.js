// The bar at the top: the name, and the switch between light and dark. Gradio draws the tabs.
import { fill, h, icon, iconButton } from "./dom.js";
import { saved } from "./memory.js";
import { language, t } from "./text.js";
import { call } from "./wire.js";

const { title, logo } = tokendial.data;
const forget = () => void saved.set("draft", ""); // the next user of this browser must not see it

export async function mount({ element }) {
  document.documentElement.lang = language;
  const dark = saved.get("dark");
  if (dark != null) document.body.classList.toggle("dark", dark);
  const toggle = () => saved.set("dark", document.body.classList.toggle("dark"));
  const tools = h(".td-masthead-tools", iconButton("theme", t("Switch between light and dark"), toggle));
  fill(element, h("header.td-masthead", h("img", { src: logo, alt: "" }), h("h1", title), tools));
  if (await call("signed_in").catch(() => false)) {
    const link = { href: `${window.gradio_config.root}/logout`, title: t("Sign out") };
    tools.append(h("a.td-icon-button", { ...link, "aria-label": link.title, onclick: forget }, icon("exit")));
  }
}
