// A box for text, with numbered lines, one of which can be marked.
import { fill, h } from "../parts/dom.js";

const FEWEST_ROWS = 8;
const MOST_ROWS = 24;
// The lines that are left above one to which the box scrolls.
const LINES_OF_CONTEXT = 4;

export class CodeBox {
  #numbers = h("div", { class: "line-numbers", "aria-hidden": "true" });
  #box;

  // `attributes` are those of its textarea.
  constructor(text, attributes) {
    this.#box = h(
      "textarea",
      { ...attributes, wrap: "off", spellcheck: "false", autocapitalize: "off" },
      text,
    );
    this.#box.addEventListener("input", () => this.mark(null));
    this.#box.addEventListener("scroll", () => this.#followScroll());
    this.element = h("div", { class: "code-box" }, this.#numbers, this.#box);
    this.mark(null);
  }

  get text() {
    return this.#box.value;
  }

  get #lines() {
    return this.text.split("\n");
  }

  // Changes the text as if the user had typed it.
  replace(text) {
    this.#box.value = text;
    this.#box.dispatchEvent(new Event("input", { bubbles: true }));
  }

  // Lines count from 1. With null, none is marked.
  mark(line) {
    this.#box.ariaInvalid = line ? "true" : null;
    const lines = this.#lines;
    this.#box.rows = Math.min(Math.max(lines.length + 1, FEWEST_ROWS), MOST_ROWS);
    const number = (_, place) =>
      h("div", { class: place + 1 === line && "marked" }, String(place + 1));
    fill(this.#numbers, h("div", {}, lines.map(number)));
    this.#followScroll();
  }

  // Selects a line.
  goTo(line) {
    const lines = this.#lines;
    const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
    this.#box.focus();
    this.#box.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
    const lineHeight = parseFloat(getComputedStyle(this.#box).lineHeight);
    this.#box.scrollTo(0, (line - 1 - LINES_OF_CONTEXT) * lineHeight);
  }

  #followScroll() {
    this.#numbers.firstChild.style.top = `${-this.#box.scrollTop}px`;
  }
}
