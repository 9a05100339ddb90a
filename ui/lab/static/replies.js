// A reply of Compare or the playground, put together from the patches of ui/lab/traces.py.
import { h } from "../../static/dom.js";
import { t, tError } from "../../static/text.js";
import { notes } from "./words.js";

export function applyPatch(reply, { tokens = [], loops, ...rest }) {
  Object.assign(reply, rest);
  reply.trace?.tokens.push(...tokens);
  if (reply.trace && (loops || rest.error)) reply.trace.loops = loops ?? [];
}

export function endReply(reply) {
  reply.over = true;
  if (reply.trace) reply.trace.loops ??= [];
}

export function ending(reason) {
  return { length: t("cut off"), context: t("cut off"), cancelled: t("stopped") }[reason];
}

/** The quiet lines under a reply. */
export function status({ trace, finish, queued, error, over, notes: told = [] }) {
  const seed = trace?.sampling.seed;
  const facts = finish ? [
    t("{n} tokens", { n: trace.tokens.length }),
    finish.tokens_per_second && t("{n} tokens/s", { n: finish.tokens_per_second.toFixed(1) }),
    finish.first_token && t("first in {n} ms", { n: Math.round(1000 * finish.first_token) }),
    seed != null && t("seed {seed}", { seed }),
    ending(finish.reason),
  ] : [!error && !over && !trace?.tokens.length && (queued ? t("Number {n} in the queue", { n: queued }) : t("Waiting for the model…"))];
  return [h("p.lab-note.lab-stats", facts.filter(Boolean).join(" · ")), notes(told), error && h("p.lab-error", tError(error))];
}
