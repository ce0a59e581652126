// A person's ruling on a decision: the one that stands, or the form for making it.
import { get, post } from "./api.js";
import { fill, h, onSubmit } from "./dom.js";
import { time } from "./formats.js";
import { badge, card, errorMessage, link, soft } from "./widgets.js";

const RULING_LABELS = { approve: "Approve", decline: "Decline" };
const MOST_REASONS = 4;
const CONFLICT = 409;

function noticeLink(logged) {
  return link("notice", logged.decision_id, "The notice");
}

function standingRuling(logged) {
  const { decision, why, reasons, by, at } = logged.review;
  const reasonItems = reasons.map((text) => h("li", {}, text));
  const queueLink = h("a", { href: "#referrals" }, "Open referrals");
  return [
    h("p", {}, badge(decision), `by ${by}, at ${time(at)}`),
    h("p", { class: "written" }, why),
    reasons.length > 0 && [
      h("h3", {}, "Reasons for the applicant"),
      h("ol", { class: "reasons" }, reasonItems),
    ],
    h("p", { class: "row" }, decision === "decline" && noticeLink(logged), queueLink),
  ];
}

// Says what is wrong with a ruling as it was typed. Gives null if nothing is.
function faultOf({ why, reasons }, { needsReasons }) {
  if (reasons.length > MOST_REASONS) return "Give at most four reasons.";
  const lacksReasons = needsReasons && reasons.length === 0;
  if (!why.trim() || lacksReasons) return "Spaces alone say nothing. Fill in each box.";
  return null;
}

// Sends a ruling. Gives the decision as it now `stands`, and a `notice` if another ruling won.
async function record(logged, ruling) {
  const path = `decisions/${logged.decision_id}`;
  try {
    return { stands: await post(`${path}/review`, ruling), notice: null };
  } catch (error) {
    if (error.status !== CONFLICT) throw error;
    const stands = await get(path).catch(() => null);
    if (!stands) throw error;
    return { stands, notice: "Yours was not recorded, since another ruling came first." };
  }
}

// `onRecorded` is called with what `record` gave.
function rulingForm(logged, onRecorded) {
  // The model's reasons cannot explain why a person declined what it approved.
  const needsReasons = logged.decision === "approve";

  const choices = Object.keys(RULING_LABELS).filter((decision) => decision !== logged.decision);
  const radios = choices.map((value) =>
    h("input", { type: "radio", name: "decision", value, required: true, onchange: followChoice }),
  );
  const whyBox = h("textarea", { name: "why", required: true, maxlength: 2000, rows: 2 });
  const reasonsBox = h("textarea", { name: "reasons", rows: 3 });
  const advice = needsReasons ? "" : " With none, the notice gives the decision's own.";
  const reasonsField = h(
    "label",
    { hidden: true },
    `Reasons for the applicant: up to four, one on each line.${advice}`,
    reasonsBox,
  );
  const problem = h("div");
  const button = h("button", {}, "Record the ruling");

  function chosenDecision() {
    return radios.find((radio) => radio.checked).value;
  }

  function followChoice() {
    reasonsField.hidden = chosenDecision() !== "decline";
    reasonsBox.required = needsReasons;
  }

  async function submit() {
    const lines = reasonsField.hidden ? [] : reasonsBox.value.split("\n");
    const reasons = lines.filter((line) => line.trim());
    const ruling = { decision: chosenDecision(), why: whyBox.value, reasons };
    const fault = faultOf(ruling, { needsReasons });
    if (fault) {
      fill(problem, errorMessage(fault));
      return;
    }
    button.disabled = true;
    try {
      onRecorded(await record(logged, ruling));
    } catch (error) {
      fill(problem, errorMessage(error.message));
    }
    button.disabled = false;
  }

  const radioLabels = radios.map((radio) =>
    h("label", { class: "check" }, radio, RULING_LABELS[radio.value]),
  );
  return h(
    "form",
    { class: "stack", onsubmit: onSubmit(submit) },
    h("div", { class: "row" }, radioLabels),
    h("label", {}, "Why. The applicant never sees this.", whyBox),
    reasonsField,
    problem,
    h("div", { class: "row" }, button, soft("A ruling is final.")),
  );
}

// `onRuled` is called with the decision's review, as soon as it is known to have one.
export function rulingCard(logged, { mayRule, onRuled }) {
  const place = h("div", { id: "ruling", tabindex: -1 });

  function showRuling(ruled, notice = null) {
    onRuled(ruled.review);
    fill(place, notice && errorMessage(notice), standingRuling(ruled));
  }

  function onRecorded({ stands, notice }) {
    showRuling(stands, notice);
    place.focus();
  }

  if (logged.review) {
    showRuling(logged);
  } else if (logged.decision !== "refer") {
    const notice = logged.decision === "decline" && noticeLink(logged);
    const override =
      mayRule && h("details", {}, h("summary", {}, "Override it"), rulingForm(logged, onRecorded));
    fill(place, h("p", {}, "Nobody has overridden it. ", notice), override);
  } else if (mayRule) {
    fill(place, rulingForm(logged, onRecorded));
  } else {
    fill(place, soft("Nobody has ruled yet. That needs a key with the scope “review”."));
  }
  return card("Ruling", place);
}
