// The letter for a decline. Looking at one issues nothing: only its button does.
import { call, get, postJson } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { time } from "../parts/formats.js";
import { paperOf, sheetOf } from "../parts/paper.js";
import { later, show } from "../parts/waiting.js";
import { link, soft } from "../parts/widgets.js";

const NOTES = {
  issued: "This letter has been issued. It is kept, and reprints alike.",
  preview: "This letter has not been issued. Once it is, it is kept and can never change.",
  draft: "This is a draft. It cannot be issued until it has all that it lists.",
};

function pathOf(id) {
  return `decisions/${encodeURIComponent(id)}`;
}

async function printable(id, file, note) {
  const backLink = link("decisions", id, "The decision");
  const { controls, sheet } = await paperOf(file, { fileName: `notice-${id}.html`, backLink });
  return [controls, h("p", { class: "soft unprinted", role: "status" }, note), sheet];
}

// `place` is where the letter is shown.
async function currentLetter(place, id, { preview }) {
  const reply = await call(`${pathOf(id)}/notice?preview=${preview}`);
  const status = reply.headers.get("Loanscore-Notice");
  if (status !== "preview") return printable(id, await reply.blob(), NOTES[status]);

  async function issue() {
    await show(place, () => currentLetter(place, id, { preview: false }));
    place.querySelector("button")?.focus();
  }

  const controls = h(
    "p",
    { class: "row unprinted" },
    h("button", { onclick: issue }, "Issue it"),
    link("decisions", id, "The decision"),
  );
  return [
    controls,
    h("p", { class: "soft unprinted" }, NOTES.preview),
    sheetOf(await reply.text()),
  ];
}

async function firstLetter(id) {
  const [issued] = await get(`${pathOf(id)}/notices`);
  if (!issued) return soft("No notice has been issued for this decision.");
  const file = new Blob([issued.page], { type: "text/html" });
  return printable(id, file, `${issued.by} issued this at ${time(issued.at)}. It is a record.`);
}

// The argument is a decision's id. With `first` after it, the page shows the first letter that was
// issued, which a ruling may have overtaken.
export async function noticePage({ argument }) {
  const [id, which] = argument.split(" ");
  if (which === "first") return firstLetter(id);
  const place = h("div");
  await show(place, () => currentLetter(place, id, { preview: true }));
  return place;
}

// Warns if the applicant was told of a decline that a ruling has overtaken.
export function overtakenNotice(id) {
  return later(async () => {
    const [first] = await get(`${pathOf(id)}/notices`);
    if (!first || first.ruled_at) return null;
    const words = `A notice of the decline was issued at ${time(first.at)}`;
    return h("p", { class: "warnings" }, link("notice", `${id} first`, words), ".");
  });
}

// Gives the letter that a decline with these reasons would get.
export async function previewOfRuling(id, reasons) {
  const reply = await postJson(`${pathOf(id)}/notice/preview`, { reasons });
  return sheetOf(await reply.text());
}
