// The bar at the top: the name, and the switch between light and dark. Gradio draws the tabs.
import { account } from "./account.js";
import { fill, h, icon, iconButton, root } from "./dom.js";
import { saved } from "./memory.js";
import { language, t } from "./text.js";
import { call, whoami } from "./wire.js";

const { title, logo } = tokendial.data;

export async function mount({ element }) {
  document.documentElement.lang = language;
  const dark = saved.get("dark");
  if (dark != null) document.body.classList.toggle("dark", dark);
  const toggle = () => saved.set("dark", document.body.classList.toggle("dark"));
  const tools = h(".td-masthead-tools", iconButton("theme", t("Switch between light and dark"), toggle));
  fill(element, h("header.td-masthead", h("img", { src: logo, alt: "", "data-own": tokendial.data.has_logo }), h("h1", { title }, title), tools));
  account.addEventListener("end", leave);
  addEventListener("storage", () => account.check(saved));
  if (!(await whoami).signed_in) return;
  const link = { href: `${window.gradio_config.root}/logout`, title: t("Sign out") };
  const signOut = (event) => {
    event.preventDefault(); // signing out takes the link off the page
    account.signOut(saved);
    location.assign(link.href);
  };
  if (account.name) tools.append(h("span.td-user-name", t("Signed in as {name}", account)));
  tools.append(h("a.td-icon-button", { ...link, "aria-label": link.title, onclick: signOut }, icon("exit")));
  // Only the server can say that the session has ended.
  addEventListener("focus", () => call("ping").catch(() => {}));
}

/** Takes everything of the user's off the page. */
function leave() {
  fill(root(), h("main.td-signed-out", h("img", { src: logo, alt: "" }), h("h1", title),
    h("p", { role: "alert" }, t("You have been signed out of this tab.")),
    h("button.btn.primary", { onclick: () => location.reload() }, t("Continue"))));
}
