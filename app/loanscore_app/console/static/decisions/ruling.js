// A person's ruling on a decision: the one that stands, or the form for making it.
import { overtakenNotice } from "../notice/page.js";
import { get, post } from "../parts/api.js";
import { fill, h, reveal } from "../parts/dom.js";
import { draftOf, keepAsDraft, keepDraft } from "../parts/drafts.js";
import { exactPercent, time } from "../parts/formats.js";
import { actionForm, radios } from "../parts/forms.js";
import { badge, bullets, card, errorMessage, folded, link, soft } from "../parts/widgets.js";
import { hasUnusedCorrection } from "./correcting.js";
import { reasonsField } from "./reasons.js";
import { termsField } from "./terms.js";

const CONFLICT = 409;

function noticeLink(logged) {
  return link("notice", logged.decision_id, "The notice");
}

function draftName(logged) {
  return `ruling ${logged.decision_id}`;
}

// The decision's own reasons cannot explain why a person declined what it did not.
function lacksReasons({ decision, review }) {
  return review.decision === "decline" && decision !== "decline" && review.reasons.length === 0;
}

// Gives a sentence on the terms that a review has set, if it has set any.
export function termsOf({ amount, rate, term }, legend) {
  const terms = [];
  if (amount != null) terms.push(`an amount of ${legend.exactMoney(amount)}`);
  if (rate != null) terms.push(`a rate of ${exactPercent(rate)}`);
  if (term != null) terms.push(`a term of ${term} months`);
  return terms.length > 0 && h("b", {}, `With ${terms.join(", ")}.`);
}

function standingRuling(logged, legend) {
  const { decision, why, reasons, conditions, by, at } = logged.review;
  const reasonItems = reasons.map((text) => h("li", {}, text));
  const hasNotice = decision === "decline" && !lacksReasons(logged);
  return [
    h("p", {}, badge(decision), `by ${by}, at ${time(at)}. `, termsOf(logged.review, legend)),
    h("p", { class: "written" }, why),
    conditions && [h("h3", {}, "Conditions"), bullets({}, [conditions].flat())],
    reasons.length > 0 && [
      h("h3", {}, "Reasons for the applicant"),
      h("ol", { class: "reasons" }, reasonItems),
    ],
    lacksReasons(logged) && soft(`It has no notice until ${by} gives reasons for the applicant.`),
    logged.decision === "decline" && overtakenNotice(logged.decision_id),
    hasNotice && h("p", {}, noticeLink(logged)),
  ];
}

function withdrawalLine({ by, at, why }) {
  return h("p", {}, `The applicant withdrew, as ${by} recorded at ${time(at)}. ${why}`);
}

// `action` is "review" or "withdraw". Gives the decision as it now `stands`, and a `notice` if
// something else was done to it first.
async function record(logged, action, body, caller) {
  const path = `decisions/${logged.decision_id}`;
  try {
    return { stands: await post(`${path}/${action}`, body), notice: null };
  } catch (error) {
    const stands = error.status === CONFLICT && (await get(path).catch(() => null));
    if (!(stands?.review || stands?.withdrawal || stands?.superseded_by)) throw error;
    let cause = error.message;
    if (stands.review?.by === caller.name) cause = "You have already ruled on this, as below.";
    const note = body.why ? ` Your note was: “${body.why}”` : "";
    return { stands, notice: `This was not recorded. ${cause}${note}` };
  }
}

function rulingForm(logged, { legend, send }) {
  const choices = [
    logged.decision !== "approve" && ["approve", "Approve"],
    logged.decision === "approve" && ["approve", "Change its terms"],
    logged.decision !== "decline" && ["decline", "Decline"],
    (logged.decision !== "decline" || logged.offer) && ["withdraw", "The applicant withdrew"],
  ];
  const whyBox = h("textarea", { name: "why", maxlength: 2000, rows: 2 });
  const otherTerms = termsField(logged, legend);
  const forApplicant = reasonsField(logged);

  function act() {
    const decision = form.elements.decision.value;
    const why = whyBox.value.trim();
    if (decision === "withdraw") return send("withdraw", why ? { why } : {});
    if (hasUnusedCorrection()) {
      throw new Error(
        "This would rule on the values as they were sent. Rescore your correction first, or undo it.",
      );
    }
    if (!why) throw new Error("Write why you rule so.");
    const details =
      decision === "approve" ? otherTerms.terms() : { reasons: forApplicant.reasons() };
    return send("review", { decision, why, ...details });
  }

  function followChoice() {
    const decision = form.elements.decision.value;
    otherTerms.element.hidden = decision !== "approve";
    forApplicant.element.hidden = decision !== "decline";
    if (decision === "decline") forApplicant.open();
  }

  const form = actionForm({
    fields: [
      radios("decision", choices.filter(Boolean)),
      h("label", {}, "Why. The applicant never sees this.", whyBox),
      otherTerms.element,
      forApplicant.element,
    ],
    controls: [h("button", {}, "Record the ruling"), soft("A ruling is final.")],
    act,
  });
  form.addEventListener("change", followChoice);
  keepAsDraft(form, draftName(logged));
  followChoice();
  return form;
}

// A decline that was recorded without reasons can be sent again with some, by its own reviewer.
function lateReasonsForm(logged, send) {
  const { decision, why } = logged.review;
  const forApplicant = reasonsField(logged);
  forApplicant.open();
  return actionForm({
    fields: forApplicant.element,
    controls: h("button", {}, "Record the reasons"),
    act: () => send("review", { decision, why, reasons: forApplicant.reasons() }),
  });
}

function contentFor(logged, { caller, legend, send }) {
  const mayRule = caller.has("review");
  const notice = logged.decision === "decline" && noticeLink(logged);
  if (logged.review) {
    const mayAddReasons = lacksReasons(logged) && logged.review.by === caller.name;
    return [
      standingRuling(logged, legend),
      logged.withdrawal && withdrawalLine(logged.withdrawal),
      mayAddReasons && lateReasonsForm(logged, send),
    ];
  }
  if (logged.withdrawal) return [withdrawalLine(logged.withdrawal), notice];
  if (logged.superseded_by) {
    return h("p", {}, "The application has been decided again, so this needs no ruling. ", notice);
  }
  const form = mayRule && rulingForm(logged, { legend, send });
  if (logged.decision === "refer") {
    return form || soft("Nobody has ruled yet. That needs a key with the scope “review”.");
  }
  const override = form && folded("Override it", form);
  if (override) override.open = Boolean(draftOf(draftName(logged)));
  return [h("p", {}, "Nobody has overridden it. ", notice), override];
}

// `onChanged` is called with the decision as it stands, once the user has acted on it.
export function rulingCard(logged, { caller, legend, onChanged, nextButton }) {
  const place = h("div", { id: "ruling", tabindex: -1 });

  async function send(action, body) {
    const { stands, notice } = await record(logged, action, body, caller);
    keepDraft(draftName(logged));
    onChanged(stands);
    const content = contentFor(stands, { caller, legend, send });
    fill(place, notice && errorMessage(notice), content, nextButton?.());
    (place.querySelector(".next") ?? place).focus({ preventScroll: true });
    reveal(place);
  }

  fill(place, contentFor(logged, { caller, legend, send }));
  return card("Ruling", place);
}
