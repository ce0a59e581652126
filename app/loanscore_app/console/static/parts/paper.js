// A whole document, such as a report, set into the page. Unlike a frame, it prints on as many
// sheets as it needs.
import { call } from "./api.js";
import { h } from "./dom.js";
import { stackOnPhones } from "./tables.js";

const MAIN_IN_A_SELECTOR = /(?<![\w.#-])main(?![\w-])(?=[^{};]*\{)/g;

function fitIntoThePage(body) {
  // A page may have only one main part, and the console has its own.
  for (const main of body.querySelectorAll("main")) {
    main.replaceWith(h("div", { class: `main ${main.className}` }, [...main.childNodes]));
  }
  // Screen readers take an empty heading for a mistake.
  for (const heading of body.querySelectorAll("th:empty")) heading.replaceWith(h("td"));
  for (const table of body.querySelectorAll("table")) stackOnPhones(table);
  for (const wideTable of body.querySelectorAll(".scroll")) wideTable.tabIndex = 0;
}

// A shadow root keeps the document's styles and the console's apart.
export function sheetOf(html) {
  // A parsed document's scripts never run, and the console's policy forbids inline handlers.
  const parsed = new DOMParser().parseFromString(html, "text/html");
  const styles = [...parsed.querySelectorAll("style")].map((style) =>
    h(
      "style",
      {},
      style.textContent.replaceAll(":root", ":host").replaceAll(MAIN_IN_A_SELECTOR, ".main"),
    ),
  );
  fitIntoThePage(parsed.body);
  const sheet = h("article", { class: "paper" });
  const root = sheet.attachShadow({ mode: "open" });
  root.append(...styles, h("link", { rel: "stylesheet", href: "static/stacked.css" }), parsed.body);

  // The console would take a link to one of the document's own sections for a link to a page.
  root.addEventListener("click", (event) => {
    const sectionLink = event.target.closest("a[href^='#']");
    if (!sectionLink) return;
    event.preventDefault();
    root.getElementById(sectionLink.hash.slice("#".length))?.scrollIntoView();
  });
  return sheet;
}

// Gives the `sheet` that shows a file, and the `controls` to print and download it.
export async function paperOf(file, { fileName, backLink }) {
  const sheet = sheetOf(await file.text());
  const controls = h(
    "p",
    { class: "row unprinted" },
    h("button", { onclick: () => print() }, "Print"),
    h("a", { href: URL.createObjectURL(file), download: fileName }, "Download"),
    backLink,
  );
  return { controls, sheet };
}

// Fetches a document, and gives what `paperOf` does.
export async function paper({ path, fileName, backLink }) {
  const reply = await call(path);
  return paperOf(await reply.blob(), { fileName, backLink });
}
