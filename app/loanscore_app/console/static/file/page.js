// Drop in a table, see its bad rows, and download its scores.
import { isRefusal } from "../parts/api.js";
import { h, reveal } from "../parts/dom.js";
import { dropZone, splitFileName } from "../parts/files.js";
import { readingControls } from "../parts/reading.js";
import { keep, kept, keyHasChanged } from "../parts/session.js";
import { show } from "../parts/waiting.js";
import { card, soft } from "../parts/widgets.js";
import { pack, unpack } from "./packing.js";
import { scoresCard, unansweredCard } from "./scores.js";
import { checksum, idempotencyKey, send } from "./sending.js";

// Each product has an address of its own, and so files of its own.
const KEPT_FILES = `files ${location.pathname}`;

// These outlive the page, so that a look elsewhere loses no scores and changes no choice.
const result = h("div", { id: "result", "aria-live": "polite" });
const reasonsBox = h("input", { type: "checkbox" });
const trialBox = h("input", { type: "checkbox", checked: true });
const idBox = h("input", { placeholder: "Automatic" });
const carryBox = h("input", { placeholder: "Such as: name, branch" });
const reading = readingControls();

// The files on the page, newest first. Each of these drops has:
//   name      the file's name
//   choices   the query parameters under which it is scored
//   place     its element on the page
//   content   if it is live, the file's checksum
//   key       if it is live and may have been decided, its idempotency key
//   failed    whether it is known not to have been decided
//   reply     once it is answered, its summary and its scores
//   packed    that reply, as text for the tab's storage
//   stored    whether that text fitted there
let drops = [];
// The promise that the drops from before a reload are back on the page.
let restored = null;

// The service goes on deciding a file when its page is closed, so the browser should ask first.
addEventListener("beforeunload", (event) => {
  const isScoring = result.querySelector("[aria-busy]");
  if (isScoring && !keyHasChanged()) event.preventDefault();
});

// Keeps the drops across a reload: all of their keys, and as many of their replies as will fit.
function save() {
  const worthKeeping = drops.filter((drop) => drop.key || drop.packed);
  const records = worthKeeping.map(({ name, choices, content, key }) => ({
    name,
    choices,
    content,
    key,
  }));
  keep(KEPT_FILES, records);

  // Real decisions have the first claim on the room that is left.
  const answered = worthKeeping.filter((drop) => drop.packed);
  const live = answered.filter((drop) => !drop.choices.trial);
  const trials = answered.filter((drop) => drop.choices.trial);
  for (const drop of [...live, ...trials]) {
    const record = records[worthKeeping.indexOf(drop)];
    record.packed = drop.packed;
    drop.stored = keep(KEPT_FILES, records);
    if (!drop.stored) delete record.packed;
  }
}

async function restore() {
  for (const record of kept(KEPT_FILES) ?? []) {
    const reply = record.packed && (await unpack(record.packed));
    const drop = { ...record, reply, stored: true, place: h("div") };
    const onRemove = () => remove(drop);
    drop.place.append(reply ? scoresCard(drop, onRemove) : unansweredCard(drop, onRemove));
    drops.push(drop);
    result.append(drop.place);
  }
}

function remove(drop) {
  const downloadLink = drop.place.querySelector("a");
  if (downloadLink) URL.revokeObjectURL(downloadLink.href);
  drop.place.remove();
  drops = drops.filter((other) => other !== drop);
  save();
}

function isSameFile(drop, other) {
  const isSameKind = splitFileName(drop.name).kind === splitFileName(other.name).kind;
  return isSameKind && drop.content === other.content;
}

// Gives a live file its key, and lets it take the place of an earlier drop of the same file.
async function identify(drop, file) {
  drop.content = await checksum(file);
  // A file whose scores never came is sent just as it was then, whatever has changed since.
  const unanswered = drops.find((other) => other.key && !other.reply && isSameFile(drop, other));
  if (unanswered) {
    drop.choices = unanswered.choices;
    drop.key = unanswered.key;
  } else {
    drop.key = await idempotencyKey(drop);
  }

  const earlier = drops.find((other) => other !== drop && other.key === drop.key);
  if (earlier) {
    drop.reply = earlier.reply;
    drop.packed = earlier.packed;
    remove(earlier);
  }
  save();
}

// Scores a file, and gives the card that says what became of it.
async function score(drop, file) {
  const onRemove = () => remove(drop);
  try {
    if (!drop.choices.trial) await identify(drop, file);
    drop.reply ??= await send(file, drop);
  } catch (error) {
    const mayHaveBeenDecided = drop.key && !isRefusal(error);
    if (mayHaveBeenDecided) return unansweredCard(drop, onRemove, error.message);
    drop.key = null;
    drop.failed = true;
    save();
    throw error;
  }
  drop.packed ??= await pack(drop.reply);
  save();
  return scoresCard(drop, onRemove);
}

// Names are separated by commas. One that holds a comma is put in double quotes.
function namesIn(text) {
  const names = text.match(/\s*"[^"]*"|[^,]+/g) ?? [];
  return names.map((name) => name.trim().replace(/^"(.*)"$/, "$1"));
}

async function take(file) {
  // A trial can be repeated at no cost, so the next file withdraws it. Real decisions stay.
  const withdrawn = drops.filter((drop) => drop.choices.trial || drop.failed);
  for (const drop of withdrawn) remove(drop);

  const choices = {
    reasons: reasonsBox.checked,
    trial: trialBox.checked,
    id: idBox.value.trim(),
    carry: namesIn(carryBox.value),
    ...reading.choices(),
  };
  const drop = { name: file.name, choices, place: h("div") };
  drops.unshift(drop);
  result.prepend(drop.place);
  await show(drop.place, () => score(drop, file), `Scoring ${file.name}…`);
  reveal(drop.place);
}

export async function filePage({ liveSchema }) {
  const { application } = await liveSchema;
  restored ??= restore();
  await restored;

  const boxes = h(
    "div",
    { class: "row" },
    h("label", { class: "check" }, reasonsBox, "Add reasons"),
    h("label", { class: "check" }, trialBox, "As a trial"),
  );
  const fields = h(
    "div",
    { class: "fields" },
    h("label", {}, "Id column", idBox),
    h("label", { class: "roomy" }, "Columns to carry", carryBox),
    reading.fields,
  );
  const zone = dropZone("Drop a workbook, or a CSV, Parquet or JSON file here", take);
  const needs = soft(`It needs columns of these names: ${application.required.join(", ")}.`);
  return [card(null, fields, boxes, zone, needs), result];
}
