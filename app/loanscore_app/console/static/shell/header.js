// The links to the pages, and the choice of product.
import { get } from "../parts/api.js";
import { fill, h } from "../parts/dom.js";
import { addressOfProduct } from "../parts/products.js";
import { keep, kept, key } from "../parts/session.js";
import { folded } from "../parts/widgets.js";
import { PAGES, pagesOpenTo } from "./pages.js";

const CONTENTS = `contents ${location.pathname}`;
const links = new Map(
  Object.entries(PAGES)
    .filter(([, page]) => page.link)
    .map(([name, page]) => [name, h("a", { href: `#${name}`, hidden: true }, page.link)]),
);
fill(document.querySelector("nav"), [...links.values()], h("a", { href: "docs" }, "API"));

function linkedPage(name) {
  return PAGES[name]?.under ?? name;
}

function showLinks(caller) {
  const openPages = pagesOpenTo(caller);
  const contents = kept(CONTENTS) ?? {};
  for (const [name, link] of links) {
    // With no key, the links of closed pages lead to the form for a key.
    const isOffered = openPages.includes(name) || !key;
    const isEmpty = PAGES[name].mayBeEmpty && !contents[name];
    link.hidden = !isOffered || (isEmpty && !link.ariaCurrent);
  }
}

function productsMenu({ product, products }, pageName) {
  const page = linkedPage(pageName);
  const item = (name) => h("li", {}, h("a", { href: `${addressOfProduct(name)}#${page}` }, name));
  const others = products.filter((name) => name !== product);
  return others.length > 0 && folded(`Product: ${product}`, h("ul", {}, others.map(item)));
}

export function markCurrentLink(pageName) {
  for (const [name, link] of links) {
    link.ariaCurrent = name === linkedPage(pageName) ? "page" : null;
  }
}

export async function showHeader(caller, pageName) {
  document.querySelector("#sign-out").hidden = !key;
  fill(document.querySelector("#products"), productsMenu(caller, pageName));
  showLinks(caller);
  if (!PAGES.proposals.scopes.some(caller.has)) return;
  // No page waits for this, and each works without it.
  keep(CONTENTS, await get("static/contents.json").catch(() => kept(CONTENTS)));
  showLinks(caller);
}
