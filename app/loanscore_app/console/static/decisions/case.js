// All of one logged decision: why it came out so, what was sent, its past, and what can be done.
import {
  causeList,
  derivedCard,
  figures,
  madeBy,
  offerLine,
  pointsSection,
  reasonsSection,
  verdict,
} from "../application/answer.js";
import { get, query } from "../parts/api.js";
import { fill, h } from "../parts/dom.js";
import { time } from "../parts/formats.js";
import { Legend } from "../parts/legend.js";
import { later } from "../parts/waiting.js";
import { badge, bullets, card, link, soft, warning } from "../parts/widgets.js";
import { correctingForm } from "./correcting.js";
import { inputsCard, listCards } from "./inputs.js";
import { rulingCard, termsOf } from "./ruling.js";

// What was logged always shows. The points need its version's files, which may be gone.
async function reasonsAndPoints(logged, legend) {
  let answer = logged;
  let pointsNote = null;
  if (!logged.contributions) {
    try {
      answer = await get(`decisions/${logged.decision_id}/explanation`);
    } catch (error) {
      pointsNote = `This is what was logged. Its points cannot be worked out. ${error.message}`;
    }
  }
  const reasonsNote = logged.reasons
    ? "As they were issued."
    : "None were issued. These are worked out now, by the version that decided.";
  return card(
    null,
    reasonsSection(answer, reasonsNote),
    pointsSection(answer, legend, pointsNote),
    madeBy(answer),
  );
}

// Warns if the same id has had a real decision since this one.
async function laterDecisionWarning(logged) {
  if (logged.trial) return null;
  const sameId = logged.id == null ? [] : await get(`decisions?${query({ id: logged.id })}`);
  const latest = sameId.find((other) => !other.trial);
  if (latest && latest.decision_id !== logged.decision_id) {
    const standing = latest.review?.decision ?? latest.decision;
    const words = `${standing}, at ${time(latest.decided_at)}`;
    return warning("This id has a later decision: ", link("decisions", latest.decision_id, words));
  }
  const next = logged.superseded_by;
  return next && warning("It has been ", link("decisions", next, "decided again"), ".");
}

function historyCard(history = [], legend) {
  const rulingOf = ({ review }) =>
    review &&
    h("p", {}, badge(review.decision), `by ${review.by}: ${review.why} `, termsOf(review, legend));
  const items = history
    .toReversed()
    .map((earlier) => [
      badge(earlier.decision),
      link("decisions", earlier.decision_id, time(earlier.decided_at)),
      earlier.rules?.length > 0 && `, with ${earlier.rules.join(", ")}`,
      rulingOf(earlier),
      earlier.withdrawal && h("p", {}, "The applicant withdrew."),
    ]);
  return items.length > 0 && card("Its earlier decisions", bullets({ class: "history" }, items));
}

function summary(logged, causes, legend) {
  const subject = logged.id == null ? "Decided" : `${logged.id}, decided`;
  const isReferral = logged.decision === "refer";
  return [
    h(
      "div",
      { class: "heading-row" },
      verdict(logged),
      soft(`${subject} at ${time(logged.decided_at)} for ${logged.caller}.`),
    ),
    isReferral && h("h2", {}, "Why it was referred"),
    causeList(causes),
    figures(logged, legend),
    offerLine(logged, legend),
  ];
}

// `ways` has `addressOfRescoring`, which gives the page for a new decision's id. In the queue it
// also has `nextButton`.
export async function caseOf(logged, { caller, liveSchema }, ways) {
  const [about, laterDecision] = await Promise.all([
    get(`decisions/${logged.decision_id}/case`),
    laterDecisionWarning(logged),
  ]);
  const legend = new Legend(about.legend);
  const summaryCard = card(null, summary(logged, about.why, legend));

  const isOpen = !(logged.trial || logged.superseded_by || logged.withdrawal);
  const correcting =
    isOpen && caller.has("review") && correctingForm(logged, liveSchema, ways.addressOfRescoring);

  function onChanged(stands) {
    fill(summaryCard, summary(stands, about.why, legend));
    if (correcting && (stands.withdrawal || stands.superseded_by)) correcting.remove();
  }

  const application = h(
    "div",
    {},
    inputsCard(logged, { legend, causes: about.why, correcting }),
    listCards(logged, legend),
    derivedCard(Object.entries(about.derived), legend),
  );
  const judgement = h(
    "div",
    {},
    historyCard(logged.history, legend),
    !logged.trial && rulingCard(logged, { caller, legend, onChanged, nextButton: ways.nextButton }),
    later(() => reasonsAndPoints(logged, legend), "Working out its points…"),
  );
  return [laterDecision, summaryCard, h("div", { class: "split" }, application, judgement)];
}
