// How an application's points lead from a typical applicant's score to its own.
import { h } from "../parts/dom.js";
import { roundedValue } from "../parts/formats.js";

const MOST_STEPS = 10;

// Gives the inputs that mattered most, the most harmful first, and then the rest as one step.
function stepsOf(contributions) {
  const bySize = contributions.toSorted((a, b) => Math.abs(b.points) - Math.abs(a.points));
  // A single input that is left over takes no more room than the step for the rest would.
  const listedCount = bySize.length > MOST_STEPS + 1 ? MOST_STEPS : bySize.length;
  const steps = bySize.slice(0, listedCount).toSorted((a, b) => a.points - b.points);

  const rest = bySize.slice(listedCount);
  if (rest.length > 0) {
    const points = rest.reduce((sum, contribution) => sum + contribution.points, 0);
    steps.push({ feature: `${rest.length} more`, points });
  }
  return steps;
}

export function waterfall({ base_score: baseScore, contributions }, legend) {
  const steps = stepsOf(contributions);
  // The score before each step, and after the last.
  const levels = [baseScore];
  for (const step of steps) levels.push(levels.at(-1) + step.points);
  const lowest = Math.min(...levels);
  const span = Math.max(...levels) - lowest || 1;

  function line({ label, from, to, kind, figure }) {
    const left = (100 * (Math.min(from, to) - lowest)) / span;
    const width = (100 * Math.abs(to - from)) / span;
    const bar = h("i", { style: `left:${left}%;width:${width}%` });
    return h(
      "li",
      { class: kind },
      h("span", {}, label),
      h("span", { class: "track" }, bar),
      h("b", {}, figure),
    );
  }

  function totalLine(label, level) {
    return line({ label, from: level, to: level, kind: "total", figure: level.toFixed(0) });
  }

  function stepLine({ feature, value, points }, place) {
    const isLoss = points < 0;
    const sign = isLoss ? "−" : "+";
    const shown = legend.formulas.has(feature) ? roundedValue(value) : legend.value(feature, value);
    return line({
      label: [legend.label(feature), " ", value !== undefined && h("small", {}, shown)],
      from: levels[place],
      to: levels[place + 1],
      kind: isLoss ? "loss" : "gain",
      figure: `${sign}${Math.abs(points).toFixed(1)}`,
    });
  }

  return h(
    "ol",
    { class: "waterfall" },
    totalLine("Typical applicant", baseScore),
    steps.map(stepLine),
    totalLine("This application", levels.at(-1)),
  );
}
