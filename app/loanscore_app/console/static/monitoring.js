// Alarms, then drift and outcomes over time.
import { get } from "./api.js";
import { lineChart } from "./charts.js";
import { badge, card, count, fixed, h, percent, soft, table, tiles } from "./dom.js";

const COLOURS = { approve: "#1b7a4b", decline: "#b3261e", refer: "#c98a00" };
const LINES = ["#1f4e8c", "#d1542c", "#4aa3c7", "#b5559a"];
const share = (value, digits = 0) => percent(value, digits);
const flagged = (text, alarm) => (alarm ? badge("decline", text) : text);

function drift({ drift: periods, period }) {
  if (!periods.length) return card("Drift", soft("The live model has made no decision yet."));
  const [starts, latest] = [periods.map((part) => part.start), periods.at(-1)];
  const ranked = Object.entries(latest.inputs).toSorted(([, a], [, b]) => b.psi - a.psi);
  const series = [
    ["Score", periods.map((part) => part.score.psi)],
    ...ranked.slice(0, 3).map(([name]) => [name, periods.map((part) => part.inputs[name].psi)]),
  ].map(([name, values], at) => ({ name, values, colour: LINES[at] }));
  series.push({ name: "Least for an alarm", values: starts.map(() => 0.1), colour: "#8892a0", dashed: true });
  const decided = Object.entries(COLOURS).map(([name, colour]) => ({ name, colour, values: periods.map((part) => part.shares[name]) }));
  const rows = [["Score", latest.score], ...ranked].map(([name, { psi, limit, alarm }]) => [name, flagged(fixed(psi), alarm), fixed(limit)]);
  return card(
    "Drift",
    h("div", { class: "pair" }, lineChart(`Decisions, by ${period}`, starts, decided, share), lineChart("PSI against training", starts, series, (value) => fixed(value, 2))),
    h("details", {}, h("summary", {}, `Every input, in the ${period} from ${latest.start}`), table(["Input", "PSI", "Limit"], rows)),
  );
}

function outcomes({ horizon_days: horizon, too_young: young, models }) {
  const about = soft(`Approved loans are judged once they are ${horizon} days old. ${count(young)} with an outcome are still younger.`);
  const of = (entry) => {
    const line = (name, key, colour) => ({ name, colour, values: entry.periods.map((part) => part[key]) });
    const series = [line("Observed", "observed_rate", LINES[1]), line("Predicted", "predicted_rate", LINES[0])];
    const band = (b) => [b.scores.join(" to "), count(b.loans), percent(b.predicted_rate), percent(b.observed_rate), flagged(fixed(b.jeffreys_p), b.alarm)];
    return [
      h("h3", {}, `${entry.model} of version ${entry.version}`),
      tiles([["Loans", count(entry.loans)], ["Defaulted", percent(entry.observed_rate)], ["Predicted", percent(entry.predicted_rate)], ["Live AUC", fixed(entry.auc)], ["Test AUC, approved", fixed(entry.test_auc)]]),
      h(
        "div",
        { class: "pair" },
        lineChart("Default rate, by when the loans were made", entry.periods.map((part) => part.start), series, share),
        table(["Score", "Loans", "Predicted", "Observed", "Jeffreys p"], entry.bands.map(band)),
      ),
    ];
  };
  return card("Outcomes", about, models.length ? models.toReversed().map(of) : soft("None can be judged yet. Send outcomes to POST /outcomes."));
}

function estimate({ since, approvals, default_rate: rate, auc, assumption }) {
  return card(`Expected of approvals since ${since}`, tiles([["Approvals", count(approvals)], ["Will default", percent(rate)], ["AUC", fixed(auc)]]), soft(assumption));
}

function shadow({ version, model, compared, disagreements, skipped, flips, examples }) {
  const link = ({ decision_id: id, live, shadow: other }) => h("li", {}, h("a", { href: `#decisions/${id}` }, id), `: ${live}, and in the shadow ${other}`);
  return card(
    `Shadow: ${model} of version ${version}`,
    tiles([["Compared", count(compared)], ["Disagree", percent(compared ? disagreements / compared : null)], ["Skipped", count(skipped)]]),
    flips.length > 0 && [
      table(["Live", "Shadow", "Applications"], flips.map((flip) => [flip.live, flip.shadow, count(flip.count)]), 2),
      h("details", {}, h("summary", {}, "The latest"), h("ul", {}, examples.map(link))),
    ],
  );
}

function traffic(routes) {
  const within = (seconds) => (seconds == null ? "–" : `≤ ${1000 * seconds} ms`);
  const row = (r) => [r.route, count(r.requests), count(r.errors), within(r.latency_seconds.p50), within(r.latency_seconds.p99)];
  return card("Requests", table(["Route", "Requests", "Errors", "Median", "99th percentile"], routes.map(row)));
}

export async function monitoringPage() {
  const now = await get("monitoring");
  const { approve, decline, refer } = now.shares;
  const alarms = now.alarms.length ? now.alarms.map(({ detail }) => h("p", { class: "error" }, detail)) : h("p", { class: "calm" }, "No alarm is raised.");
  return [
    card(null, alarms, tiles([["Decisions", count(now.decisions)], ["Approved", percent(approve)], ["Declined", percent(decline)], ["Referred", percent(refer)]])),
    drift(now),
    now.estimate && estimate(now.estimate),
    outcomes(now.outcomes),
    now.shadow && shadow(now.shadow),
    traffic(now.traffic),
  ];
}
