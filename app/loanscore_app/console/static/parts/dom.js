// Elements are built here and only here. Strings become text nodes, so users' text is never markup.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

const isAbsent = (value) => value == null || value === false;

// Makes an HTML element, as in h("a", { href: "#score", onclick }, "Score").
//
// An attribute whose name begins with "on" is a listener. Children may be nested in arrays.
// An attribute or a child that is null, undefined or false is left out.
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

// Makes an SVG element, just as `h` makes an HTML one.
export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
}

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) {
      node.addEventListener(name.slice("on".length), value);
    } else if (!isAbsent(value)) {
      node.setAttribute(name, value === true ? "" : value);
    }
  }
  fill(node, children);
  return node;
}

// Replaces all that is in a node.
export function fill(node, ...children) {
  const present = children.flat(Infinity).filter((child) => !isAbsent(child));
  node.replaceChildren(...present);
}

// Makes a listener for a form, which calls `handler` and does not leave the page.
export function onSubmit(handler) {
  return (event) => {
    event.preventDefault();
    handler();
  };
}

// On a phone, a result often appears below the edge of the screen.
export function reveal(node) {
  const { top, bottom } = node.getBoundingClientRect();
  const isInView = top >= 0 && (bottom <= innerHeight || top < innerHeight / 2);
  const fits = bottom - top < innerHeight;
  if (!isInView) node.scrollIntoView({ block: fits ? "nearest" : "start" });
}

export function saveAsFile(content, fileName) {
  const href = URL.createObjectURL(content);
  h("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
