// Alarms, then drift and outcomes over time.
import { get } from "../parts/api.js";
import { chartedShare, LINE_COLOURS, periodChart } from "../parts/charts.js";
import { h } from "../parts/dom.js";
import { count, exactPercent, fixed, NO_FIGURE, percent } from "../parts/formats.js";
import { table } from "../parts/tables.js";
import { badge, bullets, card, link, soft, tiles } from "../parts/widgets.js";
import { driftCard } from "./drift.js";

const DECISIONS = ["approve", "decline", "refer"];
const [PREDICTED_COLOUR, OBSERVED_COLOUR] = LINE_COLOURS;

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

function shareOf(part, whole) {
  return percent(whole ? part / whole : null);
}

function totalsRow(name, decisionCounts) {
  const total = sum(decisionCounts);
  return [name, count(total), ...decisionCounts.map((part) => shareOf(part, total))];
}

function totalsTable({ version, counts, drift: periods }) {
  const since = periods.length > 0 ? `, since ${periods[0].start}` : "";
  const ofThisVersion = DECISIONS.map((kind) => sum(periods.map((period) => period.counts[kind])));
  const ofAllVersions = DECISIONS.map((kind) => counts[kind]);
  const rows = [
    totalsRow(`Version ${version}${since}`, ofThisVersion),
    totalsRow("All versions, in the whole log", ofAllVersions),
  ];
  return table(["Decided by", "Applications", "Approved", "Declined", "Referred"], rows);
}

// An alarm about an input begins with that input's name.
function alarmText({ subject, detail }, legend) {
  const beginsWithName = detail.startsWith(`${subject}:`);
  return beginsWithName ? legend.label(subject) + detail.slice(subject.length) : detail;
}

function statusCard(overview, legend) {
  const answering = h(
    "p",
    {},
    "Answering now: ",
    h("b", {}, overview.model),
    " of version ",
    link("versions", overview.version, overview.version),
    `, at a cutoff of ${exactPercent(overview.cutoff)}.`,
  );
  const alarms = overview.alarms.map((alarm) =>
    h("p", { class: "error" }, alarmText(alarm, legend)),
  );
  const test = overview.tests.find((one) => !one.ended_at);
  const testLine =
    test &&
    h(
      "p",
      {},
      link("proposals", "", "A test"),
      ` decides ${exactPercent(test.share)} of applications.`,
    );
  const calm = alarms.length === 0 && h("p", { class: "calm" }, "No alarm is raised.");
  return card(null, answering, testLine, alarms, calm, totalsTable(overview));
}

function estimateCard(estimate) {
  return card(
    `Expected of approvals since ${estimate.since}`,
    tiles({
      Approvals: count(estimate.approvals),
      "Will default": percent(estimate.default_rate),
      AUC: fixed(estimate.auc),
    }),
    soft(estimate.assumption),
  );
}

function certaintyOfAuc({ auc, auc_interval: interval, defaults }) {
  if (auc == null) return null;
  const noun = defaults === 1 ? "default" : "defaults";
  const basis = `The live AUC rests on ${count(defaults)} ${noun}`;
  if (!interval) return soft(`${basis}, which is too little to go by.`);
  const [low, high] = interval;
  return soft(`${basis}. Its 95% interval is ${fixed(low)} to ${fixed(high)}.`);
}

function defaultRateChart(periods) {
  const observed = periods.map((period) => period.observed_rate);
  const predicted = periods.map((period) => period.predicted_rate);
  return periodChart({
    title: "Default rate, by when the loans were made",
    dates: periods.map((period) => period.start),
    series: [
      { name: "Observed", colour: OBSERVED_COLOUR, values: observed },
      { name: "Predicted", colour: PREDICTED_COLOUR, values: predicted },
    ],
    format: chartedShare,
  });
}

function scoreBandsTable(bands) {
  const rows = bands.map((band) => {
    const pValue = fixed(band.jeffreys_p);
    return [
      band.scores.join(" to "),
      count(band.loans),
      percent(band.predicted_rate),
      percent(band.observed_rate),
      band.alarm ? badge("decline", pValue) : pValue,
    ];
  });
  return table(["Score", "Loans", "Predicted", "Observed", "Jeffreys p"], rows);
}

function outcomesOfModel(outcomes) {
  return [
    h("h3", {}, `${outcomes.model} of version ${outcomes.version}`),
    tiles({
      Loans: count(outcomes.loans),
      Defaulted: percent(outcomes.observed_rate),
      Predicted: percent(outcomes.predicted_rate),
      "Live AUC": fixed(outcomes.auc),
      "Test AUC, approved": fixed(outcomes.test_auc),
    }),
    certaintyOfAuc(outcomes),
    h(
      "div",
      { class: "pair" },
      defaultRateChart(outcomes.periods),
      scoreBandsTable(outcomes.bands),
    ),
  ];
}

function outcomesCard({ horizon_days: horizonDays, too_young: tooYoung, models }) {
  const about = soft(
    `Approved loans are judged once they are ${horizonDays} days old. ` +
      `${count(tooYoung)} with an outcome are still younger.`,
  );
  if (models.length > 0) return card("Outcomes", about, models.toReversed().map(outcomesOfModel));
  const advice = !tooYoung && [
    " Send outcomes to POST /outcomes, or ",
    link("book", "", "load a tape of your loans"),
    ".",
  ];
  return card("Outcomes", about, soft("None can be judged yet.", advice));
}

function rulingsCard(kindsOfRuling) {
  const rows = kindsOfRuling.map((kind) => [
    badge(kind.was),
    badge(kind.decision),
    count(kind.reviews),
    count(kind.loans),
    percent(kind.predicted_rate),
    percent(kind.observed_rate),
  ]);
  const headings = [
    "The answer",
    "The ruling",
    "Rulings",
    "Loans judged",
    "Predicted",
    "Defaulted",
  ];
  return card("Rulings", table(headings, rows, { texts: 2 }));
}

function disagreements({ flips, examples }) {
  const rows = flips.map((flip) => [flip.live, flip.shadow, count(flip.count)]);
  const latest = examples.map((example) => [
    link("decisions", example.decision_id, example.decision_id),
    `: ${example.live}, and in the shadow ${example.shadow}`,
  ]);
  return [
    table(["Live", "Shadow", "Applications"], rows, { texts: 2 }),
    h("details", {}, h("summary", {}, "The latest"), bullets({}, latest)),
  ];
}

function shadowCard(shadow, liveCutoff) {
  return card(
    `Shadow: ${shadow.model} of version ${shadow.version}`,
    tiles({
      "Its cutoff": exactPercent(shadow.cutoff),
      "The live cutoff": exactPercent(liveCutoff),
      Compared: count(shadow.compared),
      Disagree: shareOf(shadow.disagreements, shadow.compared),
      Skipped: count(shadow.skipped),
    }),
    shadow.flips.length > 0 && disagreements(shadow),
  );
}

function trafficCard(routes) {
  const atMost = (seconds) => (seconds == null ? NO_FIGURE : `≤ ${1000 * seconds} ms`);
  const rows = routes.map((traffic) => [
    traffic.route,
    count(traffic.requests),
    count(traffic.errors),
    atMost(traffic.latency_seconds.p50),
    atMost(traffic.latency_seconds.p99),
  ]);
  return card(
    "Requests",
    table(["Route", "Requests", "Errors", "Median", "99th percentile"], rows),
  );
}

export async function monitoringPage({ liveLegend }) {
  const [overview, legend] = await Promise.all([get("monitoring"), liveLegend]);
  return [
    statusCard(overview, legend),
    driftCard(overview, legend),
    overview.estimate && estimateCard(overview.estimate),
    outcomesCard(overview.outcomes),
    overview.reviews.length > 0 && rulingsCard(overview.reviews),
    overview.shadow && shadowCard(overview.shadow, overview.cutoff),
    trafficCard(overview.traffic),
  ];
}
