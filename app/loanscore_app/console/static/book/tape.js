// Drop in a tape, which has a row for each loan and month.
import { call, headersOfFile, query } from "../parts/api.js";
import { h, reveal } from "../parts/dom.js";
import { dropZone, MEDIA_TYPES, splitFileName } from "../parts/files.js";
import { count } from "../parts/formats.js";
import { readingControls } from "../parts/reading.js";
import { figure, table } from "../parts/tables.js";
import { show } from "../parts/waiting.js";
import { bullets, card, folded, soft, tiles } from "../parts/widgets.js";

const ABOUT =
  "A tape has a row for each loan and month. It needs the columns id and as_of, and may have " +
  "booked_on, amount, rate, term, balance, days_past_due, status and loss. A row that is loaded " +
  "again replaces the old one.";
const NEEDS_A_SCOPE = "Loading a tape needs a key that also has the scope “score”.";

function rejectedRows({ rejected, rejected_count: total }) {
  const which = rejected.length < total ? `The first ${count(rejected.length)} rows` : "Rows";
  const rows = rejected.map(({ line, error }) => [figure(line, count), error]);
  return [
    h("h3", {}, `${which} that were not recorded`),
    h(
      "div",
      { class: "records" },
      table(["Line", "Why"], rows, { texts: 2, fileName: "rejected-rows.csv" }),
    ),
  ];
}

async function load(file, choices, onLoaded) {
  const headers = headersOfFile(file.name, MEDIA_TYPES[splitFileName(file.name).kind]);
  const reply = await call(`loans?${query(choices)}`, { body: file, headers });
  const loaded = await reply.json();
  await onLoaded();
  return [
    h("h2", {}, file.name),
    tiles({
      "Rows recorded": count(loaded.recorded),
      "Rows rejected": count(loaded.rejected_count),
    }),
    loaded.notes.length > 0 && bullets({ class: "warnings" }, loaded.notes),
    loaded.rejected.length > 0 && rejectedRows(loaded),
  ];
}

// `onLoaded` brings the rest of the page up to date.
export function tapeCard({ caller, hasLoans, onLoaded }) {
  const intro =
    !hasLoans && h("p", {}, "No loan is known yet. A tape of your loans fills this page.");
  if (!caller.has("score")) return intro && card(null, intro, soft(NEEDS_A_SCOPE));

  const reading = readingControls();
  const result = h("div", { id: "result", "aria-live": "polite" });

  async function take(file) {
    await show(result, () => load(file, reading.choices(), onLoaded), `Loading ${file.name}…`);
    if (intro && result.querySelector(".tiles")) intro.remove();
    reveal(result);
  }

  const zone = dropZone("Drop a tape here", take);
  zone.classList.toggle("slim", hasLoans);
  const howToRead = [soft(ABOUT), h("div", { class: "fields" }, reading.fields)];
  const details = folded("What a tape holds, and how it is read", howToRead);
  details.open = !hasLoans;
  return card(null, intro, h("div", { class: "unprinted" }, zone, details), result);
}
