// Offering the owner a larger context, at the place where the present one was too small.
import { attempt, h } from "../../static/dom.js";
import { models } from "../../static/models.js";
import { t } from "../../static/text.js";
import { configure, openModelSettings } from "./model-settings.js";

/**
 * A button for a message that did not fit.
 * @param {{ model: string, context: number }} offer
 * @param {() => void} done
 * @returns {HTMLButtonElement}
 */
export function raiseContext({ model, context }, done) {
  const onclick = attempt(async () => {
    button.disabled = true;
    await configure(model, { context }).finally(() => {
      button.disabled = false;
    });
    done();
  });
  const label = t("Raise the context to {size} tokens", { size: context.toLocaleString() });
  const button = h("button.td-link", { onclick }, label);
  return button;
}

/**
 * A link for a reply that ran into its context, if the model could have more.
 * @param {{ model: string, context: number | null }} reply
 */
export function contextLink({ model, context }) {
  const listing = models.find(model);
  const { context: now, max_context: most } = listing?.info ?? {};
  if (!(listing?.configurable && now === context && most > now)) return null;
  const onclick = attempt(() => openModelSettings(listing));
  return h("button.td-link", { onclick }, t("Raise the context…"));
}
