// One explained decision: its verdict, its reasons and the waterfall of its points.
import { badge, card, h, percent, shown, soft, tiles } from "./dom.js";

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

export function explained(answer) {
  const warning = ({ code, feature, refer }) => h("li", {}, `${feature} ${WARNINGS[code]}. ${refer ?? ""}`);
  const reason = ({ code, text }) => h("li", {}, text, " ", h("code", {}, code));
  return card(
    null,
    h("div", { class: "verdict" }, badge(answer.decision), answer.trial && badge("trial")),
    tiles([["Score", String(answer.score)], ["Probability of default", percent(answer.probability)], ["Cutoff", percent(answer.cutoff)]]),
    answer.warnings.length > 0 && h("ul", { class: "warnings" }, answer.warnings.map(warning)),
    answer.reasons.length > 0 && [
      h("h2", {}, answer.decision === "decline" ? "Reasons" : "What held the score back"),
      h("ol", { class: "reasons" }, answer.reasons.map(reason)),
    ],
    h("h2", {}, answer.exact ? "Points" : "Points, estimated by sampling"),
    waterfall(answer),
    soft(`${answer.model} of version ${answer.version}. Decision `, h("a", { href: `#decisions/${answer.decision_id}` }, answer.decision_id)),
  );
}
