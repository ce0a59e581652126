// Correct some fields of a logged application, and have it decided again.
import { causeList, figures, offerLine, reasonsSection, verdict } from "../application/answer.js";
import { ApplicationFields } from "../application/fields.js";
import { get, post } from "../parts/api.js";
import { fill, h, reveal } from "../parts/dom.js";
import { draftOf, keepAsDraft, keepDraft } from "../parts/drafts.js";
import { actionForm } from "../parts/forms.js";
import { Legend } from "../parts/legend.js";
import { later } from "../parts/waiting.js";
import { folded, soft, warning } from "../parts/widgets.js";

const ABOUT =
  "What is live now decides it again. “Try it” only shows the answer. " +
  "“Rescore” makes a real decision, in the place of this one.";
const AFTER_A_RULING =
  "This has been ruled on. A rescoring takes the ruling's place, and may need a new one.";

// Says whether the user has corrected a field on this page, and has not had it rescored.
export function hasUnusedCorrection() {
  const controls = [...document.querySelectorAll(".correcting [name]")];
  return controls.some((control) => control.value !== control.defaultValue);
}

function formOf(logged, live, { draftName, addressOfRescoring }) {
  const legend = new Legend(live.legend);
  const fields = new ApplicationFields(live.application, logged.inputs, legend);
  const neverSent = fields.names.filter((name) => !Object.hasOwn(logged.inputs, name));
  const trialAnswer = h("div", { class: "trial-answer", "aria-live": "polite" });

  async function act(button) {
    const isTrial = button !== "rescore";
    const path = `decisions/${logged.decision_id}/rescore?trial=${isTrial}`;
    const names = [...fields.changedNames, ...neverSent];
    if (names.length === 0) throw new Error("No field has been changed.");
    const answer = await fields.submit(names, (changes) => post(path, changes));
    if (isTrial) {
      const { why } = await get(`decisions/${answer.decision_id}/case`);
      const terms = [figures(answer, legend), causeList(why), offerLine(answer, legend)];
      fill(trialAnswer, verdict(answer), terms, reasonsSection(answer));
      reveal(trialAnswer);
    } else {
      keepDraft(draftName);
      location.hash = addressOfRescoring(answer.decision_id);
    }
  }

  const newFields = `The live version also needs: ${neverSent.map(legend.label).join(", ")}.`;
  const form = actionForm({
    fields: [
      soft(ABOUT),
      logged.review && warning(AFTER_A_RULING),
      neverSent.length > 0 && warning(newFields),
      fields.element,
    ],
    controls: [
      h("button", { class: "plain", value: "try" }, "Try it"),
      h("button", { value: "rescore" }, "Rescore"),
      h("button", { type: "reset", class: "quiet" }, "Undo the changes"),
    ],
    act,
    isFinal: false,
  });
  form.addEventListener("input", () => fill(trialAnswer));
  form.addEventListener("reset", () => {
    keepDraft(draftName);
    fill(trialAnswer);
    fields.clearFaults();
  });
  keepAsDraft(form, draftName);
  return [form, trialAnswer];
}

export function correctingForm(logged, liveSchema, addressOfRescoring) {
  const draftName = `correction ${logged.decision_id}`;
  const form = later(async () =>
    formOf(logged, await liveSchema, { draftName, addressOfRescoring }),
  );
  const details = folded("Correct a field", form);
  details.classList.add("correcting", "unprinted");
  details.open = Boolean(draftOf(draftName));
  return details;
}
