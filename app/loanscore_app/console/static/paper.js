// A whole document, such as a report, set into the page. Unlike a frame, it prints on as many sheets as it needs.
import { call } from "./api.js";
import { h } from "./dom.js";

export async function paper(path, filename, ...beside) {
  const file = await (await call(path)).blob();
  // A parsed document's scripts never run, and the console's policy forbids inline handlers.
  const parsed = new DOMParser().parseFromString(await file.text(), "text/html");
  const styles = [...parsed.querySelectorAll("style")].map((style) => h("style", {}, style.textContent.replaceAll(":root", ":host")));
  const sheet = h("article", { class: "paper" });
  const root = sheet.attachShadow({ mode: "open" });
  root.append(...styles, parsed.body);
  for (const wide of root.querySelectorAll(".scroll")) wide.tabIndex = 0;
  root.addEventListener("click", (event) => {
    const within = event.target.closest("a[href^='#']");
    if (!within) return;
    event.preventDefault();
    root.getElementById(within.hash.slice(1))?.scrollIntoView();
  });
  const download = h("a", { href: URL.createObjectURL(file), download: filename }, "Download");
  return [h("p", { class: "row unprinted" }, h("button", { onclick: () => print() }, "Print"), download, beside), sheet];
}
