// The box for a list of records. Its text is a table, as a spreadsheet copies one.
import { call, headersOfFile, query } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { MEDIA_TYPES } from "../parts/files.js";
import { readingControls } from "../parts/reading.js";
import { folded, soft } from "../parts/widgets.js";

const HOW_TO_FILL =
  "Paste its rows from a spreadsheet, with their headings. If there are no records, keep only " +
  "the headings. If they are unknown, empty the box.";

function tabSeparated(cells) {
  const needsQuotes = /["\t\r\n]/;
  const written = (text) => (needsQuotes.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return cells.map((cell) => written(String(cell ?? ""))).join("\t");
}

function textOf(records, { name, property, legend }) {
  if (!Array.isArray(records)) return "";
  const sentFields = records.flatMap((record) => Object.keys(record ?? {}));
  const fields = [...new Set([...property.items.required, ...sentFields])];
  const labels = fields.map((field) => legend.labelInList(name, field));
  const headings = new Set(labels).size === labels.length ? labels : fields;
  const rows = records.map((record) => fields.map((field) => record?.[field]));
  return [headings, ...rows].map(tabSeparated).join("\n");
}

// Gives what `singleField` in fields.js does.
export function listField({ name, property, value, legend, faultId }) {
  const label = legend.label(name);
  const input = h(
    "textarea",
    {
      name,
      rows: 5,
      wrap: "off",
      class: "cells",
      spellcheck: "false",
      "aria-describedby": faultId,
    },
    textOf(value, { name, property, legend }),
  );
  const reading = readingControls(["decimal", "dates"]);
  const howWritten = folded(
    "How its numbers and dates are written",
    h("div", { class: "fields" }, reading.fields),
  );

  // The service reads the table, since one row may settle how the others are written.
  async function read() {
    if (!input.value.trim()) return null;
    const reply = await call(`records?${query({ list: name, ...reading.choices() })}`, {
      body: `${input.value}\n`,
      headers: headersOfFile(label, `${MEDIA_TYPES.tsv}; charset=utf-8`),
    });
    const { records, errors } = await reply.json();
    if (errors.length === 0) return records;
    // A message may name one of these controls.
    howWritten.open = true;
    const worded = ({ line, field, error }) =>
      `Row ${line}${field ? `, ${legend.labelInList(name, field)}` : ""}: ${error}.`;
    throw new Error(errors.map(worded).join("\n"));
  }

  // The service names a fault in a record as `list[0].field`, and the headings take a row.
  function placeOf(faultName) {
    const found = faultName.slice(name.length).match(/^\[(\d+)\](?:\.(.+))?$/);
    if (!found || !faultName.startsWith(name)) return null;
    const field = found[2] ? `, ${legend.labelInList(name, found[2])}` : "";
    return `Row ${Number(found[1]) + 2}${field}: `;
  }

  const fault = h("span", { id: faultId, class: "fault" });
  const node = h(
    "div",
    { class: "whole-row" },
    h("label", {}, label, input),
    fault,
    soft(HOW_TO_FILL),
    howWritten,
  );
  return { name, input, fault, node, read, placeOf };
}
