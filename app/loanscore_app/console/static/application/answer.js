// The parts of one decision: its verdict, terms, causes, reasons and points.
import { h } from "../parts/dom.js";
import { exactPercent, ifGiven, percent, percentBeside, roundedValue } from "../parts/formats.js";
import { table } from "../parts/tables.js";
import { badge, bullets, card, folded, link, soft, tiles } from "../parts/widgets.js";
import { waterfall } from "./waterfall.js";

// A person's `review` stands beside the service's own answer.
export function verdict({ decision, trial, review }) {
  const verb = decision === "refer" ? "Ruled" : "Overridden";
  return h(
    "div",
    { class: "verdict" },
    badge(decision),
    trial && badge("trial"),
    review && badge(review.decision, `${verb}: ${review.decision}`),
  );
}

// These are the terms of a loan, so they show only while there may be one on just those terms.
function loanFigures(answer, legend) {
  const { review } = answer;
  const hasOwnTerms = (review?.amount ?? review?.rate ?? review?.term) != null;
  const isDeclined = (review ?? answer).decision === "decline";
  if (isDeclined || hasOwnTerms) {
    const isOverLimit = answer.rules?.includes("OVER_LIMIT") && answer.probability < answer.cutoff;
    return isOverLimit ? { "Its grade's limit": legend.money(answer.limit) } : {};
  }
  return {
    Rate: ifGiven(answer.rate, exactPercent),
    Limit: ifGiven(answer.limit, legend.money),
    "Monthly payment": ifGiven(answer.payment, legend.exactMoney),
    "Lifetime probability": ifGiven(answer.lifetime_probability, percent),
    "Expected loss": ifGiven(answer.expected_loss, legend.money),
    "Expected profit": ifGiven(answer.expected_profit, legend.money),
  };
}

export function figures(answer, legend) {
  return tiles({
    Score: String(answer.score),
    "Probability of default": percentBeside(answer.probability, answer.cutoff),
    Cutoff: percentBeside(answer.cutoff, answer.probability),
    Grade: ifGiven(answer.grade, String),
    ...loanFigures(answer, legend),
  });
}

export function causeList(causes = []) {
  const items = causes.map(({ text, when }) => [text, when && h("code", {}, when)]);
  return items.length > 0 && bullets({ class: "warnings causes" }, items);
}

// An offer stands only until the application is ruled on, withdrawn or decided again.
export function offerLine({ offer, review, withdrawal, superseded_by: supersededBy }, legend) {
  if (!offer || review || withdrawal || supersededBy) return null;
  const { amount, probability, grade, rate, term, payment } = offer;
  const terms = [];
  if (term) terms.push(`a term of ${term} months`);
  if (payment) terms.push(`payments of ${legend.exactMoney(payment)}`);
  if (grade) terms.push(`grade ${grade}`);
  if (rate != null) terms.push(`a rate of ${exactPercent(rate)}`);
  terms.push(`a probability of ${percent(probability)}`);
  return h(
    "p",
    { class: "calm offer" },
    h("b", {}, `Offer: ${legend.exactMoney(amount)}`),
    ` would be approved, with ${terms.join(", ")}.`,
  );
}

// The notes of these two say where they come from, when they may not be what was issued.
export function reasonsSection({ decision, reasons }, note = null) {
  if (!reasons?.length) return null;
  const item = ({ code, text }) => h("li", { title: code }, text);
  return [
    h("h2", {}, decision === "decline" ? "Reasons" : "What held the score back"),
    note && soft(note),
    h("ol", { class: "reasons" }, reasons.map(item)),
  ];
}

export function pointsSection(answer, legend, note = null) {
  if (!answer.contributions) return note && soft(note);
  return [
    h("h2", {}, answer.exact ? "Points" : "Points, estimated by sampling"),
    note && soft(note),
    waterfall(answer, legend),
  ];
}

export function madeBy({ model, version, decision_id: id }) {
  return soft(`${model} of version ${version}. Decision `, link("decisions", id, id));
}

// `values` has pairs of a derived input's name and its value.
export function derivedCard(values, legend) {
  if (values.length === 0) return null;
  const rows = values.map(([name, value]) => [legend.label(name), roundedValue(value)]);
  const formulas = values.map(([name]) => [
    `${legend.label(name)}: `,
    h("code", {}, legend.formulas.get(name)),
  ]);
  return card(
    "Worked out from it",
    table(["Input", "Value"], rows),
    folded("How", bullets({}, formulas)),
  );
}

// Shows a reply to /explain or to a rescoring.
export function answerCards(answer, legend) {
  const derived = (answer.contributions ?? [])
    .filter(({ feature }) => legend.formulas.has(feature))
    .map(({ feature, value }) => [feature, value]);
  return [
    card(
      null,
      verdict(answer),
      figures(answer, legend),
      causeList(answer.why),
      offerLine(answer, legend),
      reasonsSection(answer),
      pointsSection(answer, legend),
      madeBy(answer),
    ),
    derivedCard(derived, legend),
  ];
}
