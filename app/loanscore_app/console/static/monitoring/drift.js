// How the applications and their scores have moved, period by period.
//
// A subject is a thing that can drift. It is the name of an input, or SCORE.
import { get, query } from "../parts/api.js";
import {
  chartedShare,
  LINE_COLOURS,
  pairedBars,
  periodChart,
  QUIET_COLOUR,
} from "../parts/charts.js";
import { fill, h } from "../parts/dom.js";
import { count, fixed, NO_FIGURE } from "../parts/formats.js";
import { table } from "../parts/tables.js";
import { show } from "../parts/waiting.js";
import { badge, card, menu, soft } from "../parts/widgets.js";

// No input has an empty name, and the service gives the scores' spread when no input is named.
const SCORE = "";
const DECISION_COLOURS = { approve: "#1b7a4b", decline: "#b3261e", refer: "#c98a00" };
const FEWEST_CHARTED_INPUTS = 3;
// The score takes one of the colours.
const MOST_CHARTED_INPUTS = LINE_COLOURS.length - 1;

function nameOf(subject, legend) {
  return subject === SCORE ? "Score" : legend.label(subject);
}

function driftOf(period, subject) {
  return subject === SCORE ? period.score : period.inputs[subject];
}

// Limits differ with the subject and with the number of decisions, so a PSI is set against its own.
function psiOverLimit(period, subject) {
  const drift = period && driftOf(period, subject);
  return drift?.judged ? drift.psi / drift.limit : null;
}

function driftAlarmsBySubject(alarms) {
  const bySubject = new Map();
  for (const alarm of alarms) {
    // Only an alarm of drift has a date from which it holds.
    if (alarm.since) bySubject.set(alarm.kind === "score_drift" ? SCORE : alarm.subject, alarm);
  }
  return bySubject;
}

// Gives the subjects with an alarm first, and otherwise those that have moved the furthest.
function rankSubjects(periods, alarms) {
  const latestJudged = periods.findLast((period) => period.judged);
  const subjects = [SCORE, ...Object.keys(periods[0].inputs)];
  return subjects.toSorted((a, b) => {
    const byAlarm = Number(alarms.has(b)) - Number(alarms.has(a));
    const byDrift = (psiOverLimit(latestJudged, b) ?? 0) - (psiOverLimit(latestJudged, a) ?? 0);
    return byAlarm || byDrift;
  });
}

function decisionsChart(periods, periodName) {
  const series = Object.entries(DECISION_COLOURS).map(([decision, colour]) => ({
    name: decision,
    colour,
    values: periods.map((period) => period.shares[decision]),
  }));
  return periodChart({
    title: `Decisions, by ${periodName}`,
    dates: periods.map((period) => period.start),
    series,
    format: chartedShare,
  });
}

function psiChart(periods, subjects, alarms, legend) {
  const inputCount = Math.max(FEWEST_CHARTED_INPUTS, Math.min(alarms.size, MOST_CHARTED_INPUTS));
  const inputs = subjects.filter((subject) => subject !== SCORE).slice(0, inputCount);
  const series = [SCORE, ...inputs].map((subject, place) => ({
    name: nameOf(subject, legend),
    colour: LINE_COLOURS[place],
    values: periods.map((period) => psiOverLimit(period, subject)),
  }));
  series.push({
    name: "The limit",
    colour: QUIET_COLOUR,
    values: periods.map(() => 1),
    isThreshold: true,
  });
  return periodChart({
    title: "PSI against training, as a multiple of its limit",
    dates: periods.map((period) => period.start),
    series,
    format: (multiple) => `${count(multiple, 2)}×`,
  });
}

function psiRow(period, subject, legend) {
  const { psi, limit, judged, alarm } = driftOf(period, subject);
  if (!judged) return [nameOf(subject, legend), "too few decisions", NO_FIGURE];
  const psiCell = alarm ? badge("decline", `${fixed(psi)}, alarm`) : fixed(psi);
  return [nameOf(subject, legend), psiCell, fixed(limit)];
}

function psiTable(period, subjects, legend) {
  if (!period) return null;
  if (!period.judged) {
    return soft(`${count(period.decisions)} decisions are too few to judge drift by.`);
  }
  const basis =
    `These rest on ${count(period.judged_decisions)} decisions from ${period.judged_from}, ` +
    `under version ${period.version}.`;
  // The period may be another version's, which has other inputs.
  const rows = subjects
    .filter((subject) => subject === SCORE || Object.hasOwn(period.inputs, subject))
    .map((subject) => psiRow(period, subject, legend));
  return h(
    "details",
    {},
    h("summary", {}, "Every input's PSI"),
    soft(basis),
    table(["Input", "PSI", "Limit"], rows),
  );
}

function periodOptions(periods, chosen) {
  return periods.toReversed().map(({ start, decisions }) => {
    const attributes = { value: start, selected: start === chosen.start };
    return h("option", attributes, `${start} (${count(decisions)} decisions)`);
  });
}

// Shows a subject's spread in training beside its spread in any period.
function explorer(overview, subjects, alarms, legend) {
  const labelOf = (subject) =>
    alarms.has(subject) ? `${nameOf(subject, legend)} (alarm)` : nameOf(subject, legend);
  const subjectMenu = menu(subjects.map((subject) => [subject, labelOf(subject)]));
  const periodMenu = menu([]);
  const place = h("div", { id: "distribution" });

  async function comparison() {
    const subject = subjectMenu.value;
    // An alarm may come from another version's traffic, which is then the traffic to show.
    const alarm = alarms.get(subject);
    const wanted = query({ input: subject, version: alarm?.version, model: alarm?.model });
    const spread = await get(`monitoring/distribution?${wanted}`);

    const version = alarm?.version ?? overview.version;
    const drifts = [...overview.drift, overview.latest_drift];
    const driftFrom = (start) =>
      drifts.find((period) => period?.start === start && period.version === version);

    const selected = spread.periods.find(({ start }) => start === periodMenu.value);
    const latestJudged = spread.periods.findLast(({ start }) => driftFrom(start)?.judged);
    const chosen = selected ?? latestJudged ?? spread.periods.at(-1);
    if (!chosen) return soft("There is no decision to compare yet.");
    fill(periodMenu, periodOptions(spread.periods, chosen));

    const movement = `${nameOf(subject, legend)}: its ${chosen.movement}.`;
    const age = alarm && ` Its alarm dates from ${alarm.since}, under version ${alarm.version}.`;
    return [
      h("p", {}, movement, age),
      pairedBars(spread.bins, [
        { name: "Training", shares: spread.training },
        { name: `From ${chosen.start}`, shares: chosen.shares },
      ]),
      psiTable(driftFrom(chosen.start), subjects, legend),
    ];
  }

  const redraw = () => show(place, comparison);
  redraw();
  const controls = h(
    "div",
    { class: "row", onchange: redraw },
    h("label", {}, "Input", subjectMenu),
    h("label", {}, `The ${overview.period} from`, periodMenu),
  );
  return [h("h3", {}, "Which way it moved"), controls, place];
}

function quietPeriodNotes(periods, periodName) {
  const notes = [];
  const unjudged = periods.filter((period) => !period.judged);
  if (unjudged.length > 0) {
    const listed = unjudged.map((period) => `${period.start} (${count(period.decisions)})`);
    notes.push(`These have too few decisions for a PSI: ${listed.join(", ")}.`);
  }
  if (periods.some((period) => period.judged_from !== period.start)) {
    notes.push(
      `A ${periodName} with too few decisions for a PSI is pooled with ` +
        `the quiet ${periodName}s just before it.`,
    );
  }
  return notes.map((note) => soft(note));
}

// `overview` is the reply to /monitoring.
export function driftCard(overview, legend) {
  const periods = overview.drift;
  const alarms = driftAlarmsBySubject(overview.alarms);
  if (periods.length === 0) {
    return card(
      "Drift",
      soft("The live version has made no decision yet."),
      alarms.size > 0 && explorer(overview, [...alarms.keys()], alarms, legend),
    );
  }
  const subjects = rankSubjects(periods, alarms);
  const charts = [
    decisionsChart(periods, overview.period),
    psiChart(periods, subjects, alarms, legend),
  ];
  return card(
    "Drift",
    h("div", { class: "pair" }, charts),
    quietPeriodNotes(periods, overview.period),
    explorer(overview, subjects, alarms, legend),
  );
}
