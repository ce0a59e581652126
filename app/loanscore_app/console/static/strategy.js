// The strategy that is answering, and what it does to the log's latest applications.
import { get } from "./api.js";
import { h } from "./dom.js";
import { count, exactPercent, ifGiven, NO_FIGURE, percent } from "./formats.js";
import { later } from "./waiting.js";
import { badge, card, soft, table, tiles } from "./widgets.js";

// A step whose code is not here is one of the lender's own rules.
const STEP_NAMES = {
  UNJUDGED: "The model cannot judge it",
  CUTOFF: "At or above the cutoff",
  OVER_LIMIT: "Over its grade's limit",
  UNDECIDED: "A gap leaves a rule undecided",
  REVIEW_BAND: "In the review band",
  RESTS_ON_A_GAP: "Its approval would rest on a gap",
};
const RATE_HEADINGS = ["Applications", "Predicted to default", "Defaulted, where known"];

function formula(text) {
  return h("code", {}, text);
}

function rulesSection(rules) {
  const rows = rules.map((rule) => [rule.code, badge(rule.then), formula(rule.when), rule.text]);
  return [h("h3", {}, "Rules"), table(["Code", "Then", "When", "Reason"], rows, { texts: 4 })];
}

function gradesSection(grades) {
  const rows = grades.map(({ name, limit, below = 1, rate }) => [
    name,
    typeof limit === "string" ? formula(limit) : count(limit),
    exactPercent(below),
    exactPercent(rate),
  ]);
  const headings = ["Grade", "Limit", "Probability below", "Rate"];
  return [h("h3", {}, "Grades"), table(headings, rows, { texts: 2 })];
}

function offerLine({ amount, offer }) {
  const text =
    `A decline is offered the largest smaller ${amount} that would be approved, ` +
    `from ${count(offer.least, 2)} in steps of ${count(offer.step, 2)}.`;
  return h("p", {}, text);
}

function strategyCard(strategy) {
  return card(
    `Strategy ${strategy.id}`,
    tiles({
      "Decline from": ifGiven(strategy.cutoff, exactPercent),
      "Least score": ifGiven(strategy.cutoff_score, count),
      "Refer from": ifGiven(strategy.review_from, exactPercent),
      "Loss given default": ifGiven(strategy.loss_given_default, exactPercent),
    }),
    strategy.rules && rulesSection(strategy.rules),
    strategy.grades && gradesSection(strategy.grades),
    strategy.offer && offerLine(strategy),
    soft("To change it: loanscore promote --strategy FILE"),
  );
}

function observedRate(group) {
  if (!group.outcomes) return NO_FIGURE;
  return `${percent(group.default_rate)} of ${count(group.outcomes)}`;
}

// Gives the cells that stand under RATE_HEADINGS, for a group of applications.
function rateCells(group) {
  return [count(group.count), percent(group.predicted_rate), observedRate(group)];
}

// A side is what one strategy made of the applications.
function figuresOf(side) {
  return {
    Approved: percent(side.shares.approve),
    Referred: percent(side.shares.refer),
    Declined: percent(side.shares.decline),
    "Approvals: predicted to default": percent(side.approved.predicted_rate),
    "Approvals: defaulted, where known": observedRate(side.approved),
    Lent: count(side.lent),
    "Expected loss": count(side.expected_loss),
    "Expected profit": count(side.expected_profit),
  };
}

function sidesTable(applicationCount, sidesByName) {
  const headings = [`Of ${count(applicationCount)} applications`, ...Object.keys(sidesByName)];
  const columns = Object.values(sidesByName).map(figuresOf);
  const rows = Object.keys(columns[0]).map((name) => [
    name,
    ...columns.map((column) => column[name]),
  ]);
  return table(headings, rows);
}

function stepsSection(steps) {
  const rows = steps.map((step) => [
    Object.hasOwn(STEP_NAMES, step.code) ? STEP_NAMES[step.code] : `Rule ${step.code}`,
    badge(step.then),
    count(step.first),
    count(step.alone),
    ...rateCells(step),
  ]);
  return [
    h("h3", {}, "What each step catches"),
    soft(
      "“First” are those that no earlier step caught. " +
        "“Alone” are those that no other step caught.",
    ),
    table(["Step", "Then", "First", "Alone", ...RATE_HEADINGS], rows, { texts: 2 }),
  ];
}

function approvalsByGrade(grades) {
  const rows = grades.map((grade) => [grade.grade, ...rateCells(grade)]);
  return [h("h3", {}, "Approvals by grade"), table(["Grade", ...RATE_HEADINGS], rows)];
}

function swapsSection(backtest) {
  const rows = [
    ["Gained", ...rateCells(backtest.swapped_in)],
    ["Lost", ...rateCells(backtest.swapped_out)],
  ];
  return [h("h3", {}, "If the shadow went live"), table(["Approvals", ...RATE_HEADINGS], rows)];
}

async function runBacktest() {
  const backtest = await get("strategy/backtest");
  const { live, proposed, unreadable_rows: unreadable } = backtest;
  // With no shadow, the service proposes what is live.
  const hasShadow = ["version", "model", "strategy"].some((key) => live[key] !== proposed[key]);
  const sides = hasShadow ? { Live: live, Shadow: proposed } : { Live: live };
  const leftOut = unreadable > 0 && ` ${count(unreadable)} could not be read, and are left out.`;
  return [
    soft(backtest.notes.join(" "), leftOut),
    sidesTable(backtest.rows, sides),
    stepsSection(live.waterfall),
    live.grades.length > 0 && approvalsByGrade(live.grades),
    hasShadow && swapsSection(backtest),
  ];
}

export async function strategyPage() {
  const strategy = await get("strategy");
  return [strategyCard(strategy), card("Back-test", later(runBacktest, "Running it on the log…"))];
}
