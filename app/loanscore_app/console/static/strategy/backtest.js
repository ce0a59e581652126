// A back-test: what the live strategy does to past applications, and what another would.
import { LINE_COLOURS, lineChart } from "../parts/charts.js";
import { h } from "../parts/dom.js";
import { count, counted, exactPercent, NO_FIGURE, percent } from "../parts/formats.js";
import { figure, table } from "../parts/tables.js";
import { badge, bullets, folded, soft } from "../parts/widgets.js";

// A step whose code is not here is one of the lender's own rules.
const STEP_NAMES = {
  UNJUDGED: "The model cannot judge it",
  CUTOFF: "At or above the cutoff",
  OVER_LIMIT: "Over its grade's limit",
  UNDECIDED: "A gap leaves a rule unchecked",
  REVIEW_BAND: "In the review band",
  RESTS_ON_A_GAP: "Its approval would rest on a gap",
};
const RATE_HEADINGS = ["Applications", "Predicted to default", "Defaulted, where known"];
// The chart of profit stops at this multiple of the cutoffs that matter, if there is more to show.
const CHARTED_REACH = 2;

function observedRate(group) {
  if (!group.outcomes) return NO_FIGURE;
  return `${percent(group.default_rate)} of ${count(group.outcomes)}`;
}

// Gives the cells that stand under RATE_HEADINGS, for a group of applications.
function rateCells(group) {
  return [count(group.count), percent(group.predicted_rate), observedRate(group)];
}

function figuresOf(side, legend) {
  return {
    Approved: percent(side.shares.approve),
    Referred: percent(side.shares.refer),
    Declined: percent(side.shares.decline),
    "Approvals predicted to default": percent(side.approved.predicted_rate),
    "Approvals that defaulted, where known": observedRate(side.approved),
    Lent: legend.money(side.lent),
    "Expected loss": legend.money(side.expected_loss),
    "Expected profit": legend.money(side.expected_profit),
  };
}

// A side is what one strategy made of the applications, with its `name`.
function sidesTable(applicationCount, sides, legend) {
  const headings = [
    `Of ${counted(applicationCount, "application")}`,
    ...sides.map((side) => side.name),
  ];
  const columns = sides.map((side) => figuresOf(side, legend));
  const rows = Object.keys(columns[0])
    .filter((name) => columns.some((column) => column[name] !== NO_FIGURE))
    .map((name) => [name, ...columns.map((column) => column[name])]);
  return table(headings, rows);
}

function profitChart(sides, legend) {
  const priced = sides.filter((side) => side.cutoffs.length > 0);
  if (priced.length === 0) return null;
  const bestOf = (side) => side.cutoffs.find((line) => line.is_best);
  const reach =
    CHARTED_REACH * Math.max(...priced.flatMap((side) => [side.cutoff ?? 0, bestOf(side).cutoff]));
  const series = priced.map((side, place) => ({
    name: side.name,
    colour: LINE_COLOURS[place],
    points: side.cutoffs
      .filter((line) => line.cutoff <= reach)
      .map(({ cutoff, expected_profit: y }) => ({
        x: cutoff,
        y,
        isMarked: cutoff === side.cutoff,
      })),
  }));
  const best = priced.map((side) => `${percent(bestOf(side).cutoff)} (${side.name})`);
  return h(
    "div",
    {},
    lineChart({
      title: "Expected profit against cutoff",
      series,
      format: legend.shortMoney,
      formatX: exactPercent,
    }),
    soft(
      `A large dot is a strategy's own cutoff. The profit is highest at ${best.join(" and ")}. ` +
        "This chart counts no offers, and approves all of the review band.",
    ),
  );
}

function cutoffsSection(sides, legend) {
  const rows = sides.flatMap((side) =>
    side.cutoffs.map((line) => [
      side.name,
      figure(line.cutoff, percent),
      figure(line.approval_rate, percent),
      figure(line.expected_profit, legend.money),
      figure(line.profit, legend.money),
    ]),
  );
  const headings = ["Strategy", "Cutoff", "Approved", "Expected profit", "Profit, where known"];
  const listed = table(headings, rows, { fileName: "profit-by-cutoff.csv" });
  return rows.length > 0 && folded("The profit at each cutoff", listed);
}

// Puts the lines of each side that have the same key next to each other.
function sideBySide(sides, linesOf, keyOf) {
  const lines = sides.flatMap((side) => linesOf(side).map((line) => ({ side, line })));
  return [...Map.groupBy(lines, ({ line }) => keyOf(line)).values()].flat();
}

// The column that names the strategy is there only when there are two.
function comparingTable(sides, { headings: [first, ...others], lines, texts }) {
  const ifTwo = (cell) => (sides.length > 1 ? [cell] : []);
  const rows = lines.map(({ side, cells: [name, ...rest] }) => [
    name,
    ...ifTwo(side.name),
    ...rest,
  ]);
  const headings = [first, ...ifTwo("Strategy"), ...others];
  return table(headings, rows, { texts: texts + sides.length - 1 });
}

function stepsSection(sides) {
  const nameOf = ({ code }) =>
    Object.hasOwn(STEP_NAMES, code) ? STEP_NAMES[code] : `Rule ${code}`;
  const lines = sideBySide(sides, (side) => side.waterfall, nameOf).map(({ side, line }) => ({
    side,
    cells: [
      nameOf(line),
      badge(line.then),
      count(line.first),
      count(line.alone),
      ...rateCells(line),
    ],
  }));
  const headings = ["Step", "Then", "First", "Alone", ...RATE_HEADINGS];
  return [
    soft("“First” are those that no earlier step caught. “Alone” are those that no other caught."),
    comparingTable(sides, { headings, lines, texts: 2 }),
  ];
}

function gradesSection(sides) {
  const nameOf = (line) => line.grade;
  const lines = sideBySide(sides, (side) => side.grades, nameOf).map(({ side, line }) => ({
    side,
    cells: [line.grade, ...rateCells(line), exactPercent(line.rate), percent(line.break_even_rate)],
  }));
  const headings = ["Grade", ...RATE_HEADINGS, "Rate", "Break-even rate"];
  const listed = comparingTable(sides, { headings, lines, texts: 1 });
  return lines.length > 0 && folded("Approvals by grade", listed);
}

function swapsSection(backtest) {
  const rows = [
    ["Gained", ...rateCells(backtest.swapped_in)],
    ["Lost", ...rateCells(backtest.swapped_out)],
  ];
  return [h("h3", {}, "If it went live"), table(["Approvals", ...RATE_HEADINGS], rows)];
}

// With no `otherName`, only the live side is shown.
export function backtestSections(backtest, { otherName, legend }) {
  const sides = [{ ...backtest.live, name: "Live" }];
  if (otherName) sides.push({ ...backtest.proposed, name: otherName });
  const [scope, ...assumptions] = backtest.notes;
  const unreadable = backtest.unreadable_rows;
  const steps = folded("What each step catches", stepsSection(sides));
  steps.open = !otherName;
  return [
    soft(scope, unreadable > 0 && ` ${count(unreadable)} could not be read, and are left out.`),
    h(
      "div",
      { class: "pair" },
      h("div", {}, sidesTable(backtest.rows, sides, legend)),
      profitChart(sides, legend),
    ),
    otherName && swapsSection(backtest),
    steps,
    gradesSection(sides),
    cutoffsSection(sides, legend),
    assumptions.length > 0 && [
      h("h3", {}, "What it rests on"),
      bullets({ class: "soft" }, assumptions),
    ],
  ];
}
