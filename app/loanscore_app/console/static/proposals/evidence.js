// What a change would do, and what there is to worry about.
import { h } from "../parts/dom.js";
import { bullets, folded, soft } from "../parts/widgets.js";
import { backtestSections } from "../strategy/backtest.js";

export function evidenceSections(evidence, { otherName, legend }) {
  const { backtest, notes, worries, undescribed } = evidence;
  const allWorries = [...worries];
  if (undescribed.length > 0) {
    allWorries.push(`Nobody has said what these inputs mean: ${undescribed.join(", ")}.`);
  }
  const aboutTheVersion = folded("What the version's report warns of", bullets({}, allWorries));
  // These matter most when the version is a new one.
  aboutTheVersion.open = evidence.differences.some(({ what }) => what === "version");
  return [
    notes.length > 0 && bullets({ class: "warnings" }, notes),
    backtest
      ? backtestSections(backtest, { otherName, legend })
      : soft(`There is no back-test. ${evidence.why_no_backtest}`),
    allWorries.length > 0 && h("div", {}, aboutTheVersion),
  ];
}
