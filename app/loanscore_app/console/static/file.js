// Drop in a table, and download its scores.
import { call } from "./api.js";
import { card, count, h, show, soft, tiles } from "./dom.js";

const TYPES = { parquet: "application/vnd.apache.parquet", json: "application/json", tsv: "text/tab-separated-values" };

async function scored(file, query) {
  const [, stem, ending] = file.name.replace(/\.gz$/i, "").match(/^(.*?)(?:\.(\w+))?$/s);
  const kind = Object.hasOwn(TYPES, ending?.toLowerCase()) ? ending.toLowerCase() : "csv";
  const reply = await call(`predict/batch?${new URLSearchParams(query)}`, { body: file, type: TYPES[kind] ?? "text/csv" });
  const counts = Object.fromEntries(new URLSearchParams(reply.headers.get("Loanscore-Counts").replaceAll(", ", "&")));
  const labels = { approve: "Approved", decline: "Declined", refer: "Referred", error: "With an error" };
  const link = h("a", { class: "button", href: URL.createObjectURL(await reply.blob()), download: `${stem}-scores.${kind}` }, "Download the scores");
  return card(file.name, tiles(Object.entries(labels).map(([key, label]) => [label, count(Number(counts[key]))])), link);
}

export function filePage({ application }) {
  const result = h("div", { id: "result", "aria-live": "polite" });
  const [reasons, trial] = [h("input", { type: "checkbox" }), h("input", { type: "checkbox", checked: true })];
  const menu = (options) => h("select", {}, h("option", { value: "" }, "As the file shows"), options.map(([value, text]) => h("option", { value }, text)));
  const decimal = menu([["point", "1,200.50"], ["comma", "1.200,50"]]);
  const dates = menu([["day-first", "31/12/2024"], ["month-first", "12/31/2024"]]);

  function send(file) {
    const query = { reasons: reasons.checked, trial: trial.checked, decimal: decimal.value, dates: dates.value };
    if (file) show(result, () => scored(file, Object.entries(query).filter(([, value]) => value)));
    picker.value = "";
  }

  const picker = h("input", { type: "file", accept: ".csv,.tsv,.txt,.gz,.parquet,.json", onchange: () => send(picker.files[0]) });
  const ondrop = (event) => {
    event.preventDefault();
    send(event.dataTransfer.files[0]);
  };
  const zone = h("label", { class: "drop", ondrop, ondragover: (event) => event.preventDefault() }, h("b", {}, "Drop a CSV, Parquet or JSON file here"), "or press to choose one", picker);
  const options = h(
    "div",
    { class: "row" },
    h("label", {}, "Numbers", decimal),
    h("label", {}, "Dates", dates),
    h("label", { class: "check" }, reasons, "Add reasons"),
    h("label", { class: "check" }, trial, "As a trial"),
  );
  return [card(null, options, zone, soft(`It needs these columns: ${application.required.join(", ")}.`)), result];
}
