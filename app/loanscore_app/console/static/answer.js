// One decision: its verdict, terms, reasons and points.
import { h } from "./dom.js";
import { count, exactPercent, ifGiven, percent, percentBeside } from "./formats.js";
import { waterfall } from "./waterfall.js";
import { badge, bullets, card, link, soft, tiles } from "./widgets.js";

export const IN_REVIEW_BAND = "Its probability is in the review band.";
const WARNING_TEXTS = {
  missing: "is empty",
  new_category: "is a new category",
  out_of_range: "is out of range",
  excluded_segment: "marks an excluded segment",
};

// An answer does not name the review band. It is the cause of a referral that has no other.
export function isInReviewBand({ decision, warnings, rules, undecided, held }) {
  const hasOtherCause =
    rules?.length > 0 || undecided?.length > 0 || warnings.some((warning) => warning.refer);
  return decision === "refer" && !hasOtherCause && !held;
}

// Gives a sentence for each thing that stood in the way of an approval, other than the score.
export function cautions({ warnings, rules = [], undecided = [], reasons = [], held }) {
  return [
    ...(held ? [held.text] : []),
    ...rules.map((code) => ruleSentence(code, reasons)),
    ...undecided.map((code) => `A gap leaves rule ${code} undecided.`),
    ...warningSentences(warnings),
  ];
}

function ruleSentence(code, reasons) {
  const finding = code === "OVER_LIMIT" ? "It is over its grade's limit" : `Rule ${code} applies`;
  const text = reasons.find((reason) => reason.code === code)?.text;
  return text ? `${finding}: ${text}.` : `${finding}.`;
}

// Inputs with the same warning are named together.
function warningSentences(warnings) {
  const textOf = ({ code, refer }) => `${WARNING_TEXTS[code]}. ${refer ?? ""}`;
  const warningsByText = Map.groupBy(warnings, textOf);
  return [...warningsByText].map(([text, alike]) => {
    const inputs = alike.map((warning) => warning.feature).join(", ");
    return alike.length > 1 ? `${inputs}: each ${text}` : `${inputs} ${text}`;
  });
}

function figures(answer) {
  return tiles({
    Score: String(answer.score),
    "Probability of default": percentBeside(answer.probability, answer.cutoff),
    Cutoff: percentBeside(answer.cutoff, answer.probability),
    Grade: ifGiven(answer.grade, String),
    Rate: ifGiven(answer.rate, exactPercent),
    Limit: ifGiven(answer.limit, count),
    "Monthly payment": ifGiven(answer.payment, (payment) => count(payment, 2)),
    "Lifetime probability": ifGiven(answer.lifetime_probability, percent),
    "Expected loss": ifGiven(answer.expected_loss, count),
    "Expected profit": ifGiven(answer.expected_profit, count),
  });
}

function cautionList(answer) {
  const sentences = cautions(answer);
  if (isInReviewBand(answer)) sentences.unshift(IN_REVIEW_BAND);
  return sentences.length > 0 && bullets({ class: "warnings" }, sentences);
}

function offerLine({ amount, probability, grade, rate, term, payment }) {
  const terms = [];
  if (term) terms.push(`a term of ${term} months`);
  if (payment) terms.push(`payments of ${count(payment, 2)}`);
  if (grade) terms.push(`grade ${grade}`);
  if (rate != null) terms.push(`a rate of ${exactPercent(rate)}`);
  terms.push(`a probability of ${percent(probability)}`);
  return h(
    "p",
    { class: "calm offer" },
    h("b", {}, `Offer: ${count(amount, 2)}`),
    ` would be approved, with ${terms.join(", ")}.`,
  );
}

function reasonsSection({ decision, reasons }, note) {
  if (!reasons?.length) return null;
  const item = ({ code, text }) => h("li", {}, text, " ", h("code", {}, code));
  return [
    h("h2", {}, decision === "decline" ? "Reasons" : "What held the score back"),
    note && soft(note),
    h("ol", { class: "reasons" }, reasons.map(item)),
  ];
}

function pointsSection(answer, note) {
  if (!answer.contributions) return note && soft(note);
  return [
    h("h2", {}, answer.exact ? "Points" : "Points, estimated by sampling"),
    note && soft(note),
    waterfall(answer),
  ];
}

// The notes say where the reasons and the points come from, when they may not be those issued.
export function answerCard(answer, { reasonsNote, pointsNote } = {}) {
  const decisionLink = link("decisions", answer.decision_id, answer.decision_id);
  return card(
    null,
    h("div", { class: "verdict" }, badge(answer.decision), answer.trial && badge("trial")),
    figures(answer),
    cautionList(answer),
    answer.offer && offerLine(answer.offer),
    reasonsSection(answer, reasonsNote),
    pointsSection(answer, pointsNote),
    soft(`${answer.model} of version ${answer.version}. Decision `, decisionLink),
  );
}
