// The part of a ruling's form in which a reviewer chooses or writes the applicant's reasons.
import { get } from "./api.js";
import { h } from "./dom.js";
import { previewOfRuling } from "./notice.js";
import { show } from "./waiting.js";
import { bullets, errorMessage, soft } from "./widgets.js";

const MOST_REASONS = 4;

// Gives the `element`, and functions to `open` it, read its `reasons` and find their `fault`.
export function reasonsField(logged) {
  const box = h("textarea", { name: "reasons", rows: 4, oninput: forgetPreview });
  const choices = h("div");
  const preview = h("div");

  function reasons() {
    return box.value.split("\n").filter((line) => line.trim());
  }

  function fault() {
    if (reasons().length > MOST_REASONS) return "Give at most four reasons.";
    if (reasons().length === 0) return "Give the applicant at least one reason.";
    return null;
  }

  // A preview of other reasons would mislead. Showing nothing also outruns one that is on its way.
  function forgetPreview() {
    if (preview.hasChildNodes()) show(preview, () => null);
  }

  function add(sentence) {
    const line = sentence.replaceAll(/\s+/g, " ");
    if (!reasons().includes(line)) box.value = [...reasons(), line].join("\n");
    forgetPreview();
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

  function showPreview() {
    const found = fault();
    show(preview, () =>
      found ? errorMessage(found) : previewOfRuling(logged.decision_id, reasons()),
    );
  }

  function open() {
    if (!choices.hasChildNodes()) show(choices, listChoices);
  }

  const element = h(
    "div",
    { class: "stack" },
    h("label", {}, "Reasons for the applicant: up to four, one on each line.", box),
    choices,
    h("p", {}, h("button", { type: "button", onclick: showPreview }, "Preview the letter")),
    preview,
  );
  return { element, open, reasons, fault };
}
