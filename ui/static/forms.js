// What the reply can be held to. `Setup.form` in ui/setup.py says how each box's text is read.
import { t } from "./text.js";

/** @param {string} [form] */
export function formOf(form) {
  const name = form || "json_schema";
  const feature = name === "json_schema" ? name : "constraint";
  const [label, help, placeholder] = {
    regex: [t("Regular expression"), t("The whole reply will match this."), "\\d{4}-\\d\\d-\\d\\d"],
    choice: [t("Choices"), t("The reply will be one of these lines."), "yes\nno"],
    grammar: [t("Grammar"), t("The reply will fit this, in GBNF or Lark."), 'root ::= "a" | "b"'],
  }[name] ?? [
    t("JSON schema"),
    t("The reply will be JSON that fits this schema."),
    '{"type": "object"}',
  ];
  return { feature, label, help, placeholder };
}
