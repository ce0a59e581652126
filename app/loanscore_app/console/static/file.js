// Drop in a table, see its bad rows, and download its scores.
import { alert, badge, card, count, h, menu, show, soft, table, tiles } from "./dom.js";
import { pack, unpack } from "./packing.js";
import { checksum, idempotencyKey, isRefusal, send, stemAndKind, TYPES } from "./sending.js";
import { keep, kept, keyHasChanged } from "./session.js";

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
function plain(message, fileName) {
  const control = (written, name, value) => {
    if (!Object.hasOwn(READING, name)) return written;
    const [label, choices] = READING[name];
    return choices?.[value] ? `“${label}: ${choices[value]}”` : `“${label}”`;
  };
  return message.replace(/\b[Tt]he body/g, () => fileName).replace("this route's", "the").replace(/; send (.*?),? or null( for a gap)?/g, "; give $1, or leave it empty").replace(/\?(\w+)=([\w-]*)/g, control);
}

// These outlive the page, so that a look elsewhere loses no scores and changes no choice.
const result = h("div", { id: "result", "aria-live": "polite" });
const [reasons, trial] = [h("input", { type: "checkbox" }), h("input", { type: "checkbox", checked: true })];
const reading = Object.entries(READING).map(([name, [label, choices]]) => {
  const control = choices ? menu([["", "Automatic"], ...Object.entries(choices)]) : h("input", { placeholder: "Automatic" });
  return { name, label, control };
});
// The service goes on deciding a file when its page is closed.
addEventListener("beforeunload", (event) => result.querySelector("[aria-busy]") && !keyHasChanged() && event.preventDefault());

// The files on the page, newest first. Each has a `name`, its `choices` and its `place` on the page.
// A live file also has the checksum of its `content` and, once it may have been decided, a `key`.
// An answered file has its `reply`, which is `packed` for storage. `stored` says whether that fitted.
let drops = [];

function save() {
  const worthKeeping = drops.filter(({ key, packed }) => key || packed);
  const records = worthKeeping.map(({ name, choices, content, key }) => ({ name, choices, content, key }));
  keep("files", records);
  // Real decisions have the first claim on the room that is left.
  const liveFirst = [...worthKeeping].sort((one, other) => one.choices.trial - other.choices.trial);
  for (const drop of liveFirst.filter(({ packed }) => packed)) {
    const record = records[worthKeeping.indexOf(drop)];
    record.packed = drop.packed;
    drop.stored = keep("files", records);
    if (!drop.stored) delete record.packed;
  }
}

function remove(drop) {
  URL.revokeObjectURL(drop.place.querySelector("a")?.href);
  drop.place.remove();
  drops = drops.filter((other) => other !== drop);
  save();
}

const removeButton = (drop) => h("button", { class: "quiet", onclick: () => remove(drop) }, "Remove from this page");

function scoresCard(drop) {
  const { name, choices, reply, stored } = drop;
  const { counts, errors, warnings } = reply.summary;
  const [stem, kind] = stemAndKind(name);
  // Without a byte-order mark, spreadsheets take UTF-8 for the machine's own code page.
  const scores = new Blob([kind.endsWith("sv") ? "\ufeff" : "", reply.scores], { type: TYPES[kind] });
  const download = h("a", { class: "button", href: URL.createObjectURL(scores), download: `${stem}-scores.${kind}` }, "Download the scores");
  const badRow = ({ line, id, error }) => [count(line), id ?? "", plain(error, name)];
  const real = "These are real decisions. The same file with the same choices gets them again, until another version or strategy goes live.";
  return card(
    name,
    h("p", {}, choices.trial ? [badge("trial"), "These decide nothing."] : [badge("approve", "live"), real]),
    tiles(Object.entries(counts).map(([key, rows]) => [COUNTS[key], count(rows)])),
    counts.skipped > 0 && soft(choices.ragged === "skip" ? "Skipped are blank rows, titles, totals and short rows. The scores give the line of every other." : "Skipped are blank rows, titles and totals."),
    warnings.length > 0 && h("ul", { class: "warnings" }, warnings.map(({ column, detail }) => h("li", {}, `${column}: ${detail}`))),
    !stored && soft("These scores are too large to outlast a reload of this page. Download them now."),
    h("p", { class: "row" }, download, removeButton(drop)),
    errors.length > 0 && [
      h("h3", {}, errors.length < counts.error ? `The first ${count(errors.length)} rows that were not scored` : "Rows that were not scored"),
      table([kind === "json" ? "Item" : "Line", "Id", "Why"], errors.map(badRow), 3),
    ],
  );
}

function unansweredCard(drop, error) {
  const advice = "This file may have been decided, but its scores are not here. Drop it again with “As a trial” off to get them. It will not be decided twice.";
  return card(drop.name, error && alert(error), h("p", {}, advice), removeButton(drop));
}

// Give a live file its key, and let it take the place of an earlier drop of the same file.
async function identify(drop, file) {
  drop.content = await checksum(file);
  const sameFile = (other) => other.content === drop.content && stemAndKind(other.name)[1] === stemAndKind(drop.name)[1];
  // A file whose scores never came is sent just as it was then, whatever has changed since.
  const unanswered = drops.find((other) => other.key && sameFile(other) && !other.reply);
  if (unanswered) drop.choices = unanswered.choices;
  drop.key = unanswered?.key ?? (await idempotencyKey(drop));
  const earlier = drops.find((other) => other !== drop && other.key === drop.key);
  if (earlier) {
    Object.assign(drop, { reply: earlier.reply, packed: earlier.packed });
    remove(earlier);
  }
  save();
}

async function score(drop, file) {
  try {
    if (!drop.choices.trial) await identify(drop, file);
    drop.reply ??= await send(file, drop);
  } catch (error) {
    const worded = new Error(plain(error.message, drop.name));
    if (drop.key && !isRefusal(error)) return unansweredCard(drop, worded);
    Object.assign(drop, { key: null, failed: true });
    save();
    throw worded;
  }
  drop.packed ??= await pack(drop.reply);
  save();
  return scoresCard(drop);
}

function take(file) {
  // A trial can be repeated at no cost, so the next file withdraws it. Real decisions stay.
  drops.filter(({ choices, failed }) => choices.trial || failed).forEach(remove);
  const howToRead = Object.fromEntries(reading.map(({ name, control }) => [name, control.value.trim()]));
  const drop = { name: file.name, choices: { reasons: reasons.checked, trial: trial.checked, ...howToRead }, place: h("div") };
  drops.unshift(drop);
  result.prepend(drop.place);
  show(drop.place, () => score(drop, file), `Scoring ${file.name}…`);
}

async function restore() {
  for (const record of kept("files") ?? []) {
    const drop = { ...record, reply: record.packed && (await unpack(record.packed)), stored: true };
    drop.place = h("div", {}, drop.reply ? scoresCard(drop) : unansweredCard(drop));
    drops.push(drop);
    result.append(drop.place);
  }
}

let restored;

export async function filePage({ live }) {
  const { application } = await live;
  await (restored ??= restore());

  function chosen(file) {
    if (file) take(file);
    picker.value = "";
  }

  const picker = h("input", { type: "file", accept: ".csv,.tsv,.txt,.gz,.parquet,.json,.xlsx,.xlsm,.xls,.ods", onchange: () => chosen(picker.files[0]) });
  const ondrop = (event) => {
    event.preventDefault();
    chosen(event.dataTransfer.files[0]);
  };
  const zone = h("label", { class: "drop", ondrop, ondragover: (event) => event.preventDefault() }, h("b", {}, "Drop a workbook, or a CSV, Parquet or JSON file here"), "or press to choose one", picker);
  const options = [
    h("div", { class: "fields" }, reading.map(({ label, control }) => h("label", {}, label, control))),
    h("div", { class: "row" }, h("label", { class: "check" }, reasons, "Add reasons"), h("label", { class: "check" }, trial, "As a trial")),
  ];
  return [card(null, options, zone, soft(`It needs these columns: ${application.required.join(", ")}.`)), result];
}
