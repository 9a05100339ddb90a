// What an empty conversation shows.
import { h, icon } from "../../static/dom.js";
import { smallImage } from "../../static/pictures.js";
import { t } from "../../static/text.js";
import { chat } from "./chat.js";
import { Prose } from "./prose.js";

const EXAMPLES = [
  "Explain why the sky is blue, in three sentences.",
  "Write a Python function that checks for a palindrome.",
  "Write a short poem about a lighthouse keeper.",
  "Suggest five names for a neighbourhood bakery.",
];
const ABOUT = "Ask something, then move a dial and retry to see what it changes.";

export function welcome() {
  const { description, examples } = tokendial.data;
  const about = new Prose();
  about.show(description);
  const offer = ({ text, attachments = [] }) =>
    h("button.td-example", { onclick: () => chat.send(text, attachments) }, attachments.slice(0, 2).map(smallImage), h("span", text), icon("next"));
  return h(".td-welcome",
    h("h2", t("What shall we try?")),
    description.length ? about.element : h(".td-prose", h("p", t(ABOUT))),
    h(".td-examples", (examples ?? EXAMPLES.map((text) => ({ text: t(text) }))).map(offer)));
}
