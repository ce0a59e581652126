// Elements are built here and only here. Strings become text nodes, so users' text is never markup.
function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

export const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const percent = (value, digits = 1) => (value == null ? "–" : `${(100 * value).toFixed(digits)}%`);
export const fixed = (value, digits = 3) => (value == null ? "–" : value.toFixed(digits));
export const count = (value, digits = 0) => (value == null ? "–" : value.toLocaleString("en", { maximumFractionDigits: digits }));
// A cutoff or a rate is shown whole, and a probability with the digits that set it apart from the cutoff.
export const exactPercent = (value) => (value == null ? "–" : `${count(100 * value, 3)}%`);
export function percentBeside(value, mark) {
  const digits = [1, 2, 3].find((some) => Math.abs(value - mark) * 100 > 10 ** -some) ?? 4;
  return percent(value, digits);
}
export const time = (iso) => `${iso.slice(0, 10)} ${iso.slice(11, 16)} UTC`;
export const shown = (value) => (value == null || value === "" ? "empty" : String(value));

export const card = (title, ...children) => h("section", { class: "card" }, title && h("h2", {}, title), children);
export const soft = (...text) => h("p", { class: "soft" }, text);
export const alert = (error) => h("p", { class: "error", role: "alert" }, error.message);
export const badge = (kind, text = kind) => h("span", { class: `badge ${kind}` }, text);
export const link = (page, argument, ...text) => h("a", { href: `#${page}/${encodeURIComponent(argument)}` }, text);
export const menu = (options, chosen, attributes = {}) =>
  h("select", attributes, options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));
export const tiles = (pairs) =>
  h("dl", { class: "tiles" }, pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));

// The first `texts` columns are text, and the rest figures.
export function table(headings, rows, texts = 1) {
  const line = (tag, cells) => h("tr", {}, cells.map((cell, at) => h(tag, { class: at >= texts && "figure" }, cell)));
  const grid = h("table", {}, h("thead", {}, line("th", headings)), h("tbody", {}, rows.map((row) => line("td", row))));
  return h("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": headings.join(", ") }, grid);
}

const latestWork = new WeakMap();

// Put the result of slow work in `place`, or else its error. Only the latest work for a place shows.
export async function show(place, work, waiting = "Working…") {
  const turn = {};
  latestWork.set(place, turn);
  fill(place, h("p", { class: "waiting", role: "status" }, waiting)).ariaBusy = "true";
  const content = await Promise.resolve().then(work).catch(alert);
  if (latestWork.get(place) === turn) fill(place, content).ariaBusy = null;
}

// An element that fills itself, while the rest of the page is already there.
export function later(work, waiting) {
  const place = h("div");
  show(place, work, waiting);
  return place;
}

export function onSubmit(handler) {
  return (event) => {
    event.preventDefault();
    handler();
  };
}
