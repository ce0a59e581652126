// A whole document, such as a report, set into the page. Unlike a frame, it prints on as many
// sheets as it needs.
import { call } from "./api.js";
import { h } from "./dom.js";

// A shadow root keeps the document's styles and the console's apart.
export function sheetOf(html) {
  // A parsed document's scripts never run, and the console's policy forbids inline handlers.
  const parsed = new DOMParser().parseFromString(html, "text/html");
  const styles = [...parsed.querySelectorAll("style")].map((style) =>
    h("style", {}, style.textContent.replaceAll(":root", ":host")),
  );
  const sheet = h("article", { class: "paper" });
  const root = sheet.attachShadow({ mode: "open" });
  root.append(...styles, parsed.body);

  for (const wideTable of root.querySelectorAll(".scroll")) wideTable.tabIndex = 0;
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
