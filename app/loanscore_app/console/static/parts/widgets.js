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

// The address of one of the console's pages. main.js gives the `argument` to that page.
export function addressOf(page, argument = "") {
  return argument === "" ? `#${page}` : `#${page}/${encodeURIComponent(argument)}`;
}

export function link(page, argument, ...text) {
  return h("a", { href: addressOf(page, argument) }, text);
}

// Each option is a value and its text.
export function menu(options, { chosen = null, ...attributes } = {}) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return h("select", attributes, options.map(option));
}

// Shows each of an object's values under its name. A value that is null is left out.
export function tiles(valuesByName) {
  const shown = Object.entries(valuesByName).filter(([, value]) => value != null);
  const tile = ([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value));
  return h("dl", { class: "tiles" }, shown.map(tile));
}

// A heading, with a control such as a link at the other end of its line.
export function headingRow(title, ...controls) {
  return h("div", { class: "heading-row" }, h("h2", {}, title), controls);
}

export function warning(...text) {
  return h("p", { class: "warnings" }, text);
}

export function folded(summary, ...content) {
  return h("details", {}, h("summary", {}, summary), content);
}
