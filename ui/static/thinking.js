// What a model lets one choose about its thinking, and how that is put into words.
import { t } from "./text.js";

/**
 * The choices on show. `_thinking` in ui/setup.py sends the same ones.
 * @param {Record<string, any> | null | undefined | false} info
 * @param {boolean | null} thinking `null` leaves it to the model's template.
 */
export function thinkingChoices(info, thinking) {
  const model = info || {};
  const hasSwitch = Boolean(model.thinking_switch);
  const on = Boolean(thinking ?? model.thinks_by_default);
  const thinks = on || !hasSwitch;
  return {
    hasSwitch,
    on,
    /** @type {string[]} */
    efforts: (thinks && model.efforts) || [],
    hasBudget: Boolean(thinks && model.thinks && !model.why_not.thinking_budget),
  };
}

/** @param {string} level */
function effortName(level) {
  /** @type {Record<string, string>} */
  const names = {
    "": t("Default"),
    minimal: t("Minimal"),
    low: t("Low"),
    medium: t("Medium"),
    high: t("High"),
    xhigh: t("Very high"),
    max: t("Highest"),
  };
  return names[level] ?? level;
}

/**
 * @param {string[]} efforts
 * @returns {string[][]} Each value with its label.
 */
export const effortChoices = (efforts) => ["", ...efforts].map((one) => [one, effortName(one)]);

/** @param {{ thinking?: boolean | null, effort?: string, budget?: number }} setup */
export function describeThinking({ thinking, effort, budget }) {
  const parts = [
    thinking != null && (thinking ? t("Thinking on") : t("Thinking off")),
    effort && t("Effort: {level}", { level: effortName(effort) }),
    budget && t("Thinks for up to {n} tokens", { n: budget }),
  ];
  return parts.filter(Boolean).join(" · ");
}
