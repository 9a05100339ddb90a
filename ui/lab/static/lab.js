// The Lab tab: three benches, one in sight at a time.
import { fill, h } from "../../static/dom.js";
import { t } from "../../static/text.js";
import { Compare } from "./compare.js";
import { Playground } from "./playground.js";
import { Sweep } from "./sweep.js";
import { segments } from "./words.js";

export function mount({ element, props }) {
  const benches = [
    [t("Sweep"), t("Try several values of a dial at once, and see what each does to the reply."), new Sweep(props.sweep)],
    [t("Compare"), t("Let models, engines or settings answer side by side, with the same luck."), new Compare()],
    [t("Playground"), t("Give the model raw text, with no chat template, and watch it go on."), new Playground()],
  ];
  const about = h("p");
  const show = (shown) => {
    benches.forEach(([, , bench], at) => (bench.element.hidden = at !== shown));
    fill(about, benches[shown][1]);
  };
  show(0);
  fill(element, h(".lab",
    h(".lab-top", segments(t("Lab"), benches.map(([name], at) => [at, name]), 0, show), about),
    benches.map(([, , bench]) => bench.element)));
}
