// What was sent with an application: its values and its lists.
import { h } from "../parts/dom.js";
import { count } from "../parts/formats.js";
import { table } from "../parts/tables.js";
import { card, soft } from "../parts/widgets.js";

const MOST_RECORDS_SHOWN = 200;

// The values that any of the `causes` concerns are marked. `correcting` is the form that mends one.
export function inputsCard({ inputs }, { legend, causes, correcting }) {
  const concerned = new Set(causes.filter((one) => one.is_obstacle).flatMap((one) => one.fields));
  const rows = Object.entries(inputs).map(([name, value]) => {
    const shown = legend.value(name, value);
    return [legend.label(name), concerned.has(name) ? h("mark", {}, shown) : shown];
  });
  return card("As it was sent", table(["Input", "Value"], rows, { texts: 2 }), correcting);
}

function listCard(name, records, legend) {
  const shown = records.slice(-MOST_RECORDS_SHOWN);
  const fields = [...new Set(shown.flatMap((record) => Object.keys(record ?? {})))];
  const headings = fields.map((field) => legend.labelInList(name, field));
  const rows = shown.map((record) =>
    fields.map((field) => legend.value(`${name}.${field}`, record?.[field])),
  );
  const isCut = shown.length < records.length;
  return (
    fields.length > 0 &&
    card(
      legend.label(name),
      isCut && soft(`These are the last ${shown.length} of the ${count(records.length)} sent.`),
      h("div", { class: "records" }, table(headings, rows, { texts: fields.length })),
    )
  );
}

export function listCards({ inputs }, legend) {
  const holdsRecords = (value) => Array.isArray(value) && typeof value[0] === "object";
  const lists = Object.entries(inputs).filter(([, value]) => holdsRecords(value));
  return lists.map(([name, records]) => listCard(name, records, legend));
}
