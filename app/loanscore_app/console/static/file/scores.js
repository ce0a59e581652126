// What became of a file: its counts, its bad rows, and its scores to download.
import { h } from "../parts/dom.js";
import { MEDIA_TYPES, splitFileName } from "../parts/files.js";
import { count } from "../parts/formats.js";
import { BYTE_ORDER_MARK, table } from "../parts/tables.js";
import { badge, bullets, card, errorMessage, soft, tiles } from "../parts/widgets.js";

const COUNT_NAMES = {
  approve: "Approved",
  decline: "Declined",
  refer: "Referred",
  error: "With an error",
  skipped: "Skipped",
};
const REAL_DECISIONS =
  "These are real decisions. If you drop the same file with the same choices, you get them again, " +
  "until another version or strategy goes live.";
const NOT_STORED =
  "These scores are too large to outlast a reload of this page. Download them now.";
const UNANSWERED =
  "This file may have been decided, but its scores are not here. " +
  "Drop it again with “As a trial” off to get them. It will not be decided twice.";

function removeButton(onRemove) {
  return h("button", { class: "quiet", onclick: onRemove }, "Remove from this page");
}

function trialOrLive(choices) {
  if (choices.trial) return h("p", {}, badge("trial"), "These decide nothing.");
  return h("p", {}, badge("approve", "live"), REAL_DECISIONS);
}

function countTiles(counts) {
  const named = Object.entries(counts).map(([kind, rows]) => [COUNT_NAMES[kind], count(rows)]);
  return tiles(Object.fromEntries(named));
}

function skippedNote(choices) {
  if (choices.ragged !== "skip") return soft("Skipped are blank rows, titles and totals.");
  return soft(
    "Skipped are blank rows, titles, totals and short rows. " +
      "The scores give the line of every other.",
  );
}

function downloadLink(fileName, scores) {
  const { stem, kind } = splitFileName(fileName);
  const parts = kind === "csv" || kind === "tsv" ? [BYTE_ORDER_MARK, scores] : [scores];
  const href = URL.createObjectURL(new Blob(parts, { type: MEDIA_TYPES[kind] }));
  const download = `${stem}-scores.${kind}`;
  return h("a", { class: "button", href, download }, "Download the scores");
}

function badRows(fileName, { counts, errors }) {
  const title =
    errors.length < counts.error
      ? `The first ${count(errors.length)} rows that were not scored`
      : "Rows that were not scored";
  const placeHeading = splitFileName(fileName).kind === "json" ? "Item" : "Row";
  const rows = errors.map(({ row, id, error }) => [count(row), id ?? "", error]);
  return [h("h3", {}, title), table([placeHeading, "Id", "Why"], rows, { texts: 3 })];
}

export function scoresCard({ name, choices, reply, stored }, onRemove) {
  const { summary, scores } = reply;
  const warnings = summary.warnings.map(({ column, detail }) => `${column}: ${detail}`);
  return card(
    name,
    trialOrLive(choices),
    countTiles(summary.counts),
    summary.counts.skipped > 0 && skippedNote(choices),
    warnings.length > 0 && bullets({ class: "warnings" }, warnings),
    !stored && soft(NOT_STORED),
    h("p", { class: "row" }, downloadLink(name, scores), removeButton(onRemove)),
    summary.errors.length > 0 && badRows(name, summary),
  );
}

// Stands for a live file whose reply never came, or could not be kept. `cause` may say why.
export function unansweredCard({ name }, onRemove, cause = null) {
  return card(name, cause && errorMessage(cause), h("p", {}, UNANSWERED), removeButton(onRemove));
}
