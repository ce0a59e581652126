// Drop in a table, see its bad rows, and download its scores.
import { call, query } from "./api.js";
import { badge, card, count, h, menu, show, soft, table, tiles } from "./dom.js";

const TYPES = {
  csv: "text/csv",
  tsv: "text/tab-separated-values",
  json: "application/json",
  parquet: "application/vnd.apache.parquet",
  xlsx: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
};
const COUNTS = { approve: "Approved", decline: "Declined", refer: "Referred", error: "With an error", skipped: "Skipped" };
// The query parameters that settle how a file is read: each one's label, and its choices.
const READING = {
  decimal: ["Numbers", { point: "1,200.50", comma: "1.200,50" }],
  dates: ["Dates", { "day-first": "31/12/2024", "month-first": "12/31/2024" }],
  ragged: ["Short rows", { pad: "Fill with gaps", skip: "Skip" }],
  sheet: ["Sheet"],
  encoding: ["Encoding"],
};

// The service speaks of a body and its parameters. Here they are a file and the controls above it.
function plain(message, file) {
  const control = (written, name, value) => {
    if (!Object.hasOwn(READING, name)) return written;
    const [label, choices] = READING[name];
    return choices?.[value] ? `“${label}: ${choices[value]}”` : `“${label}”`;
  };
  return message.replace(/\b[Tt]he body/g, () => file.name).replace("this route's", "the").replace(/; send (.*?),? or null( for a gap)?/g, "; give $1, or leave it empty").replace(/\?(\w+)=([\w-]*)/g, control);
}

async function scored(file, choices) {
  const [, stem, ending = ""] = file.name.replace(/\.gz$/i, "").match(/^(.*?)(?:\.(\w+))?$/s);
  const named = ending.toLowerCase().replace(/^(xls[xm]?|ods)$/, "xlsx");
  const kind = Object.hasOwn(TYPES, named) ? named : "csv";
  const headers = { "Content-Type": TYPES[kind], Accept: "multipart/form-data" };
  const reply = await call(`predict/batch?${query(choices)}`, { body: file, headers }).catch((error) => {
    throw new Error(plain(error.message, file));
  });
  const parts = await reply.formData();
  const { counts, errors, warnings } = JSON.parse(parts.get("summary"));
  // Without a byte-order mark, spreadsheets take UTF-8 for the machine's own code page.
  const scores = new Blob([kind.endsWith("sv") ? "\ufeff" : "", parts.get("scores")], { type: TYPES[kind] });
  const badRow = ({ line, id, error }) => [count(line), id ?? "", plain(error, file)];
  return card(
    file.name,
    h("p", {}, choices.trial ? [badge("trial"), "These decide nothing."] : [badge("approve", "live"), "These are real decisions. Sending the file again would repeat them."]),
    tiles(Object.entries(counts).map(([key, rows]) => [COUNTS[key], count(rows)])),
    counts.skipped && soft(choices.ragged === "skip" ? "Skipped are blank rows, titles, totals and short rows. The scores give the line of every other." : "Skipped are blank rows, titles and totals."),
    warnings.length > 0 && h("ul", { class: "warnings" }, warnings.map(({ column, detail }) => h("li", {}, `${column}: ${detail}`))),
    h("a", { class: "button", href: URL.createObjectURL(scores), download: `${stem}-scores.${kind}` }, "Download the scores"),
    errors.length > 0 && [
      h("h3", {}, errors.length < counts.error ? `The first ${count(errors.length)} rows that were not scored` : "Rows that were not scored"),
      table([kind === "json" ? "Item" : "Line", "Id", "Why"], errors.map(badRow), 3),
    ],
  );
}

// These outlive the page, so that a look elsewhere loses no scores and changes no choice.
const result = h("div", { id: "result", "aria-live": "polite" });
const [reasons, trial] = [h("input", { type: "checkbox" }), h("input", { type: "checkbox", checked: true })];
const reading = Object.entries(READING).map(([name, [label, choices]]) => {
  const control = choices ? menu([["", "Automatic"], ...Object.entries(choices)]) : h("input", { placeholder: "Automatic" });
  return { name, label, control };
});
// The service goes on deciding a file when its page is closed.
addEventListener("beforeunload", (event) => result.ariaBusy && event.preventDefault());

export async function filePage({ live }) {
  const { application } = await live;

  function send(file) {
    if (!file) return;
    const choices = Object.fromEntries(reading.map(({ name, control }) => [name, control.value.trim()]));
    URL.revokeObjectURL(result.querySelector("a")?.href);
    show(result, () => scored(file, { reasons: reasons.checked, trial: trial.checked, ...choices }), `Scoring ${file.name}…`);
    picker.value = "";
  }

  const picker = h("input", { type: "file", accept: ".csv,.tsv,.txt,.gz,.parquet,.json,.xlsx,.xlsm,.xls,.ods", onchange: () => send(picker.files[0]) });
  const ondrop = (event) => {
    event.preventDefault();
    send(event.dataTransfer.files[0]);
  };
  const zone = h("label", { class: "drop", ondrop, ondragover: (event) => event.preventDefault() }, h("b", {}, "Drop a workbook, or a CSV, Parquet or JSON file here"), "or press to choose one", picker);
  const options = [
    h("div", { class: "fields" }, reading.map(({ label, control }) => h("label", {}, label, control))),
    h("div", { class: "row" }, h("label", { class: "check" }, reasons, "Add reasons"), h("label", { class: "check" }, trial, "As a trial")),
  ];
  return [card(null, options, zone, soft(`It needs these columns: ${application.required.join(", ")}.`)), result];
}
