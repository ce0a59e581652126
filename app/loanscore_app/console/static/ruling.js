// A person's ruling on a decision: the one that stands, or the form for making it.
import { get, post } from "./api.js";
import { fill, h, onSubmit } from "./dom.js";
import { time } from "./formats.js";
import { overtakenNotice } from "./notice.js";
import { reasonsField } from "./reasons.js";
import { badge, card, errorMessage, link, soft } from "./widgets.js";

const RULING_LABELS = { approve: "Approve", decline: "Decline" };
const CONFLICT = 409;

function noticeLink(logged) {
  return link("notice", logged.decision_id, "The notice");
}

// The decision's own reasons cannot explain why a person declined what it did not.
function needsReasons(logged) {
  return logged.decision !== "decline";
}

function lacksReasons(logged) {
  const { decision, reasons } = logged.review;
  return decision === "decline" && needsReasons(logged) && reasons.length === 0;
}

function standingRuling(logged) {
  const { decision, why, reasons, by, at } = logged.review;
  const reasonItems = reasons.map((text) => h("li", {}, text));
  const hasNotice = decision === "decline" && !lacksReasons(logged);
  const queueLink = h("a", { href: "#referrals" }, "Open referrals");
  return [
    h("p", {}, badge(decision), `by ${by}, at ${time(at)}`),
    h("p", { class: "written" }, why),
    reasons.length > 0 && [
      h("h3", {}, "Reasons for the applicant"),
      h("ol", { class: "reasons" }, reasonItems),
    ],
    lacksReasons(logged) && soft(`It has no notice until ${by} gives reasons for the applicant.`),
    logged.decision === "decline" && overtakenNotice(logged.decision_id),
    h("p", { class: "row" }, hasNotice && noticeLink(logged), queueLink),
  ];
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

// `read` gives the `ruling` as it was typed, and its `fault` if it has one. `onRecorded` is called
// with what `record` gave.
function recordingForm(logged, { fields, read, buttonText, onRecorded }) {
  const problem = h("div");
  const button = h("button", {}, buttonText);

  async function submit() {
    const { ruling, fault } = read();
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

  return h(
    "form",
    { class: "stack", onsubmit: onSubmit(submit) },
    fields,
    problem,
    h("div", { class: "row" }, button, soft("A ruling is final.")),
  );
}

function rulingForm(logged, onRecorded) {
  const choices = Object.keys(RULING_LABELS).filter((decision) => decision !== logged.decision);
  const radios = choices.map((value) =>
    h("input", { type: "radio", name: "decision", value, required: true, onchange: followChoice }),
  );
  const whyBox = h("textarea", { name: "why", required: true, maxlength: 2000, rows: 2 });
  const forApplicant = reasonsField(logged);
  const ofADecline = h("div", { hidden: true }, forApplicant.element);

  function chosenDecision() {
    return radios.find((radio) => radio.checked).value;
  }

  function followChoice() {
    ofADecline.hidden = chosenDecision() !== "decline";
    if (!ofADecline.hidden) forApplicant.open();
  }

  function read() {
    const decision = chosenDecision();
    const isDecline = decision === "decline";
    const reasons = isDecline ? forApplicant.reasons() : [];
    const ruling = { decision, why: whyBox.value, reasons };
    if (!ruling.why.trim()) return { fault: "Spaces alone say nothing. Fill in each box." };
    return { ruling, fault: isDecline && forApplicant.fault() };
  }

  const radioLabels = radios.map((radio) =>
    h("label", { class: "check" }, radio, RULING_LABELS[radio.value]),
  );
  const fields = [
    h("div", { class: "row" }, radioLabels),
    h("label", {}, "Why. The applicant never sees this.", whyBox),
    ofADecline,
  ];
  return recordingForm(logged, { fields, read, buttonText: "Record the ruling", onRecorded });
}

// A decline that was recorded without reasons can be sent again with some, by its own reviewer.
function lateReasonsForm(logged, onRecorded) {
  const forApplicant = reasonsField(logged);
  forApplicant.open();

  function read() {
    const { decision, why } = logged.review;
    const ruling = { decision, why, reasons: forApplicant.reasons() };
    return { ruling, fault: forApplicant.fault() };
  }

  const fields = forApplicant.element;
  return recordingForm(logged, { fields, read, buttonText: "Record the reasons", onRecorded });
}

// `onRuled` is called with the decision's review, as soon as it is known to have one.
export function rulingCard(logged, { mayRule, onRuled }) {
  const place = h("div", { id: "ruling", tabindex: -1 });
  let isRuled = false;

  function showRuling(ruled, notice = null) {
    if (!isRuled) onRuled(ruled.review);
    isRuled = true;
    const form = mayRule && lacksReasons(ruled) && lateReasonsForm(ruled, onRecorded);
    fill(place, notice && errorMessage(notice), standingRuling(ruled), form);
  }

  function onRecorded({ stands, notice }) {
    showRuling(stands, notice);
    place.focus();
  }

  if (logged.review) {
    showRuling(logged);
  } else if (logged.superseded_by || logged.withdrawal) {
    const why = logged.withdrawal ? "was withdrawn" : "has been decided again";
    const notice = logged.decision === "decline" && noticeLink(logged);
    fill(place, h("p", {}, `The application ${why}, so this needs no ruling. `, notice));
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
