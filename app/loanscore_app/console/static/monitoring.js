// Alarms, then drift and outcomes over time.
import { get } from "./api.js";
import { lineChart, LINES } from "./charts.js";
import { badge, card, count, exactPercent, fixed, h, link, percent, soft, table, tiles } from "./dom.js";
import { drift } from "./drift.js";

const share = (value, digits = 0) => percent(value, digits);
const flagged = (text, alarm) => (alarm ? badge("decline", text) : text);

function certainty({ auc, auc_interval: interval, defaults }) {
  if (auc == null) return null;
  const basis = `The live AUC rests on ${count(defaults)} ${defaults === 1 ? "default" : "defaults"}`;
  return soft(interval ? `${basis}. Its 95% interval is ${interval.map((end) => fixed(end)).join(" to ")}.` : `${basis}, which is too little to go by.`);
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
      certainty(entry),
      h(
        "div",
        { class: "pair" },
        lineChart("Default rate, by when the loans were made", entry.periods.map((part) => part.start), series, share),
        table(["Score", "Loans", "Predicted", "Observed", "Jeffreys p"], entry.bands.map(band)),
      ),
    ];
  };
  return card("Outcomes", about, models.length ? models.toReversed().map(of) : soft(`None can be judged yet.${young ? "" : " Send outcomes to POST /outcomes."}`));
}

function estimate({ since, approvals, default_rate: rate, auc, assumption }) {
  return card(`Expected of approvals since ${since}`, tiles([["Approvals", count(approvals)], ["Will default", percent(rate)], ["AUC", fixed(auc)]]), soft(assumption));
}

function rulings(reviews) {
  const row = (r) => [badge(r.was), badge(r.decision), count(r.reviews), count(r.loans), percent(r.predicted_rate), percent(r.observed_rate)];
  return card("Rulings", table(["The answer", "The ruling", "Rulings", "Loans judged", "Predicted", "Defaulted"], reviews.map(row), 2));
}

function shadow({ version, model, cutoff, compared, disagreements, skipped, flips, examples }, liveCutoff) {
  const example = ({ decision_id: id, live, shadow: other }) => h("li", {}, link("decisions", id, id), `: ${live}, and in the shadow ${other}`);
  return card(
    `Shadow: ${model} of version ${version}`,
    tiles([["Its cutoff", exactPercent(cutoff)], ["The live cutoff", exactPercent(liveCutoff)], ["Compared", count(compared)], ["Disagree", percent(compared ? disagreements / compared : null)], ["Skipped", count(skipped)]]),
    flips.length > 0 && [
      table(["Live", "Shadow", "Applications"], flips.map((flip) => [flip.live, flip.shadow, count(flip.count)]), 2),
      h("details", {}, h("summary", {}, "The latest"), h("ul", {}, examples.map(example))),
    ],
  );
}

function traffic(routes) {
  const within = (seconds) => (seconds == null ? "–" : `≤ ${1000 * seconds} ms`);
  const row = (r) => [r.route, count(r.requests), count(r.errors), within(r.latency_seconds.p50), within(r.latency_seconds.p99)];
  return card("Requests", table(["Route", "Requests", "Errors", "Median", "99th percentile"], routes.map(row)));
}

function totals({ version, counts, drift: periods }) {
  const row = (name, of) => {
    const each = ["approve", "decline", "refer"].map(of);
    const all = each.reduce((sum, decisions) => sum + decisions);
    return [name, count(all), ...each.map((decisions) => percent(all ? decisions / all : null))];
  };
  const own = row(`Version ${version}${periods.length ? `, since ${periods[0].start}` : ""}`, (kind) => periods.reduce((sum, part) => sum + part.counts[kind], 0));
  return table(["Decided by", "Decisions", "Approved", "Declined", "Referred"], [own, row("All versions, in the whole log", (kind) => counts[kind])]);
}

export async function monitoringPage() {
  const now = await get("monitoring");
  const live = h("p", {}, "Answering now: ", h("b", {}, now.model), " of version ", link("versions", now.version, now.version), `, at a cutoff of ${exactPercent(now.cutoff)}.`);
  const alarms = now.alarms.length ? now.alarms.map(({ detail }) => h("p", { class: "error" }, detail)) : h("p", { class: "calm" }, "No alarm is raised.");
  return [
    card(null, live, alarms, totals(now)),
    drift(now),
    now.estimate && estimate(now.estimate),
    outcomes(now.outcomes),
    now.reviews.length > 0 && rulings(now.reviews),
    now.shadow && shadow(now.shadow, now.cutoff),
    traffic(now.traffic),
  ];
}
