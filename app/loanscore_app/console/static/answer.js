// One decision: its verdict, terms and reasons, and the waterfall of its points.
import { badge, card, count, exactPercent, h, link, percent, percentBeside, shown, soft, tiles } from "./dom.js";

const MOST_STEPS = 10;
const WARNINGS = { missing: "is empty", new_category: "is a new category", out_of_range: "is out of range", excluded_segment: "marks an excluded segment" };

function waterfall({ base_score: base, contributions }) {
  const largest = contributions.toSorted((a, b) => Math.abs(b.points) - Math.abs(a.points));
  const listed = largest.length > MOST_STEPS + 1 ? MOST_STEPS : largest.length;
  const steps = largest.slice(0, listed).toSorted((a, b) => a.points - b.points);
  const rest = largest.slice(listed);
  if (rest.length) steps.push({ feature: `${rest.length} more`, points: rest.reduce((sum, step) => sum + step.points, 0) });
  const levels = [base];
  for (const step of steps) levels.push(levels.at(-1) + step.points);
  const low = Math.min(...levels);
  const span = Math.max(...levels) - low || 1;
  const line = (label, from, to, kind, figure) => {
    const place = `left:${(100 * (Math.min(from, to) - low)) / span}%;width:${(100 * Math.abs(to - from)) / span}%`;
    return h("li", { class: kind }, h("span", {}, label), h("span", { class: "track" }, h("i", { style: place })), h("b", {}, figure));
  };
  const total = (label, level) => line(label, level, level, "total", level.toFixed(0));
  const step = ({ feature, value, points }, at) => {
    const label = [feature, " ", value !== undefined && h("small", {}, shown(value))];
    return line(label, levels[at], levels[at + 1], points < 0 ? "loss" : "gain", `${points < 0 ? "−" : "+"}${Math.abs(points).toFixed(1)}`);
  };
  return h("ol", { class: "waterfall" }, total("Typical applicant", base), steps.map(step), total("This application", levels.at(-1)));
}

// Inputs with the same warning are named together.
function warned(warnings) {
  const alike = Map.groupBy(warnings, ({ code, refer }) => `${WARNINGS[code]}. ${refer ?? ""}`);
  return [...alike].map(([text, some]) => `${some.map(({ feature }) => feature).join(", ")}${some.length > 1 ? ": each" : ""} ${text}`);
}

// What stood in the way of an approval, other than the score's own reasons.
export function cautions({ warnings, rules = [], undecided = [], reasons = [] }) {
  const worded = (code) => [code === "OVER_LIMIT" ? "It is over its grade's limit" : `Rule ${code} applies`, reasons.find((reason) => reason.code === code)?.text].filter(Boolean).join(": ");
  return [...rules.map((code) => `${worded(code)}.`), ...undecided.map((code) => `A gap leaves rule ${code} undecided.`), ...warned(warnings)];
}

export const IN_BAND = "Its probability is in the review band.";
export const inBand = ({ decision, warnings, rules, undecided }) => decision === "refer" && !rules?.length && !undecided?.length && !warnings.some(({ refer }) => refer);

function terms({ grade, rate, limit, expected_loss: loss }) {
  const given = [["Grade", grade, String], ["Rate", rate, exactPercent], ["Limit", limit, count], ["Expected loss", loss, count]];
  return given.filter(([, value]) => value != null).map(([name, value, format]) => [name, format(value)]);
}

function offer({ amount, probability, grade, rate }) {
  const details = [grade && `grade ${grade}`, rate != null && `a rate of ${exactPercent(rate)}`, `a probability of ${percent(probability)}`];
  return h("p", { class: "calm offer" }, h("b", {}, `Offer: ${count(amount, 2)}`), ` would be approved, with ${details.filter(Boolean).join(", ")}.`);
}

// `origin` says where the reasons and the points come from, when they may not be the ones issued.
export function explained(answer, origin = {}) {
  const reason = ({ code, text }) => h("li", {}, text, " ", h("code", {}, code));
  const notes = [...(inBand(answer) ? [IN_BAND] : []), ...cautions(answer)];
  const risk = [["Probability of default", percentBeside(answer.probability, answer.cutoff)], ["Cutoff", percentBeside(answer.cutoff, answer.probability)]];
  return card(
    null,
    h("div", { class: "verdict" }, badge(answer.decision), answer.trial && badge("trial")),
    tiles([["Score", String(answer.score)], ...risk, ...terms(answer)]),
    notes.length > 0 && h("ul", { class: "warnings" }, notes.map((note) => h("li", {}, note))),
    answer.offer && offer(answer.offer),
    answer.reasons?.length > 0 && [
      h("h2", {}, answer.decision === "decline" ? "Reasons" : "What held the score back"),
      origin.reasons && soft(origin.reasons),
      h("ol", { class: "reasons" }, answer.reasons.map(reason)),
    ],
    answer.contributions && h("h2", {}, answer.exact ? "Points" : "Points, estimated by sampling"),
    origin.points && soft(origin.points),
    answer.contributions && waterfall(answer),
    soft(`${answer.model} of version ${answer.version}. Decision `, link("decisions", answer.decision_id, answer.decision_id)),
  );
}
