// The pieces of which pages are made. console.css styles them.
import { h } from "./dom.js";

export function card(title, ...children) {
  return h("section", { class: "card" }, title && h("h2", {}, title), children);
}

// A paragraph in a quieter colour.
export function soft(...text) {
  return h("p", { class: "soft" }, text);
}

export function errorMessage(text) {
  return h("p", { class: "error", role: "alert" }, text);
}

// `kind` sets the colour. It is "approve", "decline", "refer" or "trial".
export function badge(kind, text = kind) {
  return h("span", { class: `badge ${kind}` }, text);
}

export function bullets(attributes, items) {
  return h(
    "ul",
    attributes,
    items.map((item) => h("li", {}, item)),
  );
}

// A link to one of the console's pages. main.js gives the `argument` to that page.
export function link(page, argument, ...text) {
  return h("a", { href: `#${page}/${encodeURIComponent(argument)}` }, text);
}

// Each option is a value and its text.
export function menu(options) {
  return h(
    "select",
    {},
    options.map(([value, text]) => h("option", { value }, text)),
  );
}

// Shows each of an object's values under its name. A value that is null is left out.
export function tiles(valuesByName) {
  const shown = Object.entries(valuesByName).filter(([, value]) => value != null);
  const tile = ([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value));
  return h("dl", { class: "tiles" }, shown.map(tile));
}

// The first `texts` columns are text, and the rest are figures.
export function table(headings, rows, { texts = 1 } = {}) {
  function line(tag, cells) {
    const cell = (content, column) => h(tag, { class: column < texts ? null : "figure" }, content);
    return h("tr", {}, cells.map(cell));
  }

  const head = h("thead", {}, line("th", headings));
  const body = h(
    "tbody",
    {},
    rows.map((row) => line("td", row)),
  );
  // A wide table scrolls by itself, so it must be within the keyboard's reach.
  const scroller = {
    class: "scroll",
    tabindex: 0,
    role: "group",
    "aria-label": headings.join(", "),
  };
  return h("div", scroller, h("table", {}, head, body));
}
