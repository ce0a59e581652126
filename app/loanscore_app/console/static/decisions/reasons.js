// The part of a ruling's form in which a reviewer chooses or writes the applicant's reasons.
import { previewOfRuling } from "../notice/page.js";
import { get } from "../parts/api.js";
import { h, reveal } from "../parts/dom.js";
import { show } from "../parts/waiting.js";
import { bullets, soft } from "../parts/widgets.js";

const MOST_REASONS = 4;

// Gives the `element`, and functions to `open` it and to read its `reasons`.
export function reasonsField(logged) {
  const box = h("textarea", { name: "reasons", rows: 4, oninput: forgetPreview });
  const choices = h("div");
  const preview = h("div");

  function reasons() {
    return box.value.split("\n").filter((line) => line.trim());
  }

  function checkedReasons() {
    if (reasons().length > MOST_REASONS) throw new Error("Give at most four reasons.");
    if (reasons().length === 0) throw new Error("Give the applicant at least one reason.");
    return reasons();
  }

  // A preview of other reasons would mislead. Showing nothing also outruns one that is on its way.
  function forgetPreview() {
    if (preview.hasChildNodes()) show(preview, () => null);
  }

  function add(sentence) {
    const line = sentence.replaceAll(/\s+/g, " ");
    if (!reasons().includes(line)) box.value = [...reasons(), line].join("\n");
    box.dispatchEvent(new Event("input", { bubbles: true }));
  }

  async function listChoices() {
    const sentences = await get(`decisions/${logged.decision_id}/sentences`);
    const buttons = sentences.map(({ text }) =>
      h("button", { type: "button", class: "quiet sentence", onclick: () => add(text) }, text),
    );
    return [
      soft("Or add the version's own sentences. Choose only those that you judged by."),
      bullets({ class: "sentences" }, buttons),
    ];
  }

  async function showPreview() {
    await show(preview, () => previewOfRuling(logged.decision_id, checkedReasons()));
    reveal(preview);
  }

  function open() {
    if (!choices.hasChildNodes()) show(choices, listChoices);
  }

  const element = h(
    "div",
    { class: "stack" },
    h("label", {}, "Reasons for the applicant: up to four, one on each line.", box),
    choices,
    h(
      "p",
      {},
      h("button", { type: "button", class: "plain", onclick: showPreview }, "Preview the letter"),
    ),
    preview,
  );
  return { element, open, reasons: checkedReasons };
}
