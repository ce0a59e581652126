// The form that proposes an edited strategy, or a test of it.
import { post } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { keepAsDraft, keepDraft } from "../parts/drafts.js";
import { actionForm, radios, typedPercent } from "../parts/forms.js";
import { addressOf, soft } from "../parts/widgets.js";

const DRAFT = "proposal";
const REACHES = [
  ["all", "For every application"],
  ["test", "As a test, on a share of them"],
];

// `textOf` gives the strategy's text as it stands.
export function proposingForm({ textOf, onProposed }) {
  const shareBox = h("input", { name: "share", value: "10", autocomplete: "off" });
  const shareField = h("label", { class: "narrow" }, "Share of applications (%)", shareBox);
  const whyBox = h("textarea", { name: "why", required: true, maxlength: 2000, rows: 2 });
  const confirmBox = h("input", { type: "checkbox" });
  const confirmField = h(
    "label",
    { class: "check", hidden: true },
    confirmBox,
    "The names are right, and callers already send these fields",
  );
  const isTest = () => form.elements.reach.value === "test";

  function share() {
    const typed = typedPercent(shareBox.value, "The share");
    if (typed === 0 || typed === 1) throw new Error("The share must be above 0% and below 100%.");
    return typed;
  }

  async function act() {
    const wanted = {
      strategy: await textOf(),
      share: isTest() ? share() : null,
      why: whyBox.value.trim(),
      accept_new_inputs: confirmBox.checked,
    };
    const { id } = await post("proposals", wanted).catch((error) => {
      if (error.problem?.unconfirmed) confirmField.hidden = false;
      throw error;
    });
    keepDraft(DRAFT);
    onProposed();
    location.hash = addressOf("proposals", id);
  }

  function followChoice() {
    shareField.hidden = !isTest();
  }

  const form = actionForm({
    fields: [
      radios("reach", REACHES, { chosen: "all" }),
      shareField,
      h("label", {}, "Why, for the approver", whyBox),
      confirmField,
    ],
    controls: [
      h("button", {}, "Propose it"),
      soft("Nothing changes until somebody else approves."),
    ],
    act,
  });
  form.addEventListener("change", followChoice);
  keepAsDraft(form, DRAFT);
  followChoice();
  return form;
}
