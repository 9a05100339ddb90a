// The bar at the top: the name, and the switch between light and dark. Gradio draws the tabs.
import { fill, h, iconButton } from "./dom.js";
import { saved } from "./memory.js";
import { language, t } from "./text.js";

const { title, logo, needs_key: needsKey } = tokendial.data;

export function mount({ element }) {
  document.documentElement.lang = language;
  const dark = saved.get("dark");
  if (dark != null) document.body.classList.toggle("dark", dark);
  const toggle = () => saved.set("dark", document.body.classList.toggle("dark"));
  const signOut = `${window.gradio_config.root}/logout`;
  fill(element, h("header.td-masthead",
    h("img", { src: logo, alt: "" }),
    h("h1", title),
    h(".td-masthead-tools",
      needsKey && h("a.btn.quiet", { href: signOut }, t("Sign out")),
      iconButton("theme", t("Switch between light and dark"), toggle))));
}
