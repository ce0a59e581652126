// Tables, and their copies for a spreadsheet.
import { h, saveAsFile } from "./dom.js";

const MOST_COLUMNS_ON_A_PHONE = 2;
// Without this mark, spreadsheets take UTF-8 for the machine's own code page.
export const BYTE_ORDER_MARK = "\ufeff";

// A cell that shows a value in some format. A download has the value itself.
export function figure(value, format) {
  return h("data", { value: value ?? "" }, format(value));
}

// The first `texts` columns are text, and the rest are figures. A table with a `fileName` can be
// downloaded. One that `isGrid` scrolls on a phone, and keeps its columns.
export function table(headings, rows, { texts = 1, fileName = null, isGrid = false } = {}) {
  const kindOf = (column) => (column < texts ? null : "figure");
  const heading = (text, column) => h("th", { class: kindOf(column), scope: "col" }, text);
  const cell = (content, column) => h("td", { class: kindOf(column) }, content);
  const element = h(
    "table",
    { class: isGrid && "grid" },
    h("thead", {}, h("tr", {}, headings.map(heading))),
    h(
      "tbody",
      {},
      rows.map((row) => h("tr", {}, row.map(cell))),
    ),
  );
  if (!isGrid) stackOnPhones(element);

  // A wide table scrolls by itself, so it must be within the keyboard's reach.
  const scroller = {
    class: "scroll",
    tabindex: 0,
    role: "group",
    "aria-label": headings.join(", "),
  };
  return [h("div", scroller, element), fileName && downloadButton(element, fileName)];
}

// Marks a table for stacked.css, if it has too many columns for a phone.
export function stackOnPhones(element) {
  const headings = [...(element.tHead?.rows[0].cells ?? [])].map((cell) => cell.textContent.trim());
  if (headings.length <= MOST_COLUMNS_ON_A_PHONE) return;
  element.classList.add("stacked");
  for (const cell of element.querySelectorAll("tbody td")) {
    cell.dataset.heading = headings[cell.cellIndex] ?? "";
  }
}

function downloadButton(element, fileName) {
  function onclick() {
    const lines = [...element.rows].map((row) => [...row.cells].map(csvCell).join(","));
    saveAsFile(new Blob([BYTE_ORDER_MARK, lines.join("\r\n"), "\r\n"]), fileName);
  }

  const button = h("button", { type: "button", class: "quiet", onclick }, `Download ${fileName}`);
  return h("p", { class: "download unprinted" }, button);
}

// An apostrophe keeps a spreadsheet from running a text as a formula.
function csvCell(cell) {
  const data = cell.querySelector("data");
  if (data) return data.value;
  const text = cell.textContent.trim().replace(/^[-=+@]/, "'$&");
  return `"${text.replaceAll('"', '""')}"`;
}
