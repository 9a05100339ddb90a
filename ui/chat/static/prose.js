// Rendered Markdown, changed block by block. The HTML comes from ui/markdown, which makes it safe.
import { copy, h, iconButton } from "../../static/dom.js";
import { t } from "../../static/text.js";

export class Prose {
  element = h(".td-prose");
  #blocks = [];

  show(blocks) {
    this.patch({ keep: 0, blocks });
  }

  patch({ keep, blocks, append }) {
    if (append) return this.#append(append);
    const { children } = this.element;
    blocks.forEach((html, offset) => {
      const at = keep + offset;
      if (this.#blocks[at] === html) return; // leaves a selection or a scrolled block alone
      this.#blocks[at] = html;
      if (children[at]) children[at].replaceWith(draw(html));
      else this.element.append(draw(html));
    });
    this.#blocks.length = keep + blocks.length;
    while (children.length > this.#blocks.length) this.element.lastChild.remove();
  }

  #append(text) {
    let last = this.element.lastElementChild;
    while (last.lastElementChild?.matches("div, pre, pre > code, ul, ol, li, p, blockquote")) {
      last = last.lastElementChild;
    }
    last.append(h("span.td-plain", text));
    this.#blocks[this.#blocks.length - 1] = null;
  }
}

function draw(html) {
  const block = h(".td-block");
  block.innerHTML = html;
  for (const code of block.querySelectorAll(".td-code")) {
    const button = iconButton("copy", t("Copy code"), () => copy(code.lastChild.textContent));
    code.prepend(h(".td-code-head", h("span", code.dataset.language), button));
  }
  return block;
}
