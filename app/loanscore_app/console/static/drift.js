// How the applications and their scores have moved, period by period.
import { get, query } from "./api.js";
import { lineChart, LINES, pairedBars } from "./charts.js";
import { badge, card, count, fill, fixed, h, menu, percent, show, soft, table } from "./dom.js";

const COLOURS = { approve: "#1b7a4b", decline: "#b3261e", refer: "#c98a00" };
const SCORE = "";
const named = (name) => (name === SCORE ? "Score" : name);
const driftOf = (part, name) => (name === SCORE ? part.score : part.inputs[name]);
// Limits differ with the series and with the number of decisions, so each PSI is set against its own.
const height = (part, name) => (part && driftOf(part, name).judged ? driftOf(part, name).psi / driftOf(part, name).limit : null);

function psiChart(periods, ranked, alarmed) {
  const inputs = ranked.filter((name) => name !== SCORE);
  const names = [SCORE, ...inputs.slice(0, Math.max(3, Math.min(alarmed.size, LINES.length - 1)))];
  const series = names.map((name, at) => ({ name: named(name), colour: LINES[at], values: periods.map((part) => height(part, name)) }));
  series.push({ name: "The limit", values: periods.map(() => 1), colour: "#8892a0", dashed: true });
  return lineChart("PSI against training, as a multiple of its limit", periods.map((part) => part.start), series, (value) => `${count(value, 2)}×`);
}

function everyInput(part, ranked) {
  if (!part) return null;
  if (!part.judged) return soft(`${count(part.decisions)} decisions are too few to judge drift by.`);
  const row = (name) => {
    const { psi, limit, judged, alarm } = driftOf(part, name);
    if (!judged) return [named(name), "too few decisions", "–"];
    return [named(name), alarm ? badge("decline", `${fixed(psi)}, alarm`) : fixed(psi), fixed(limit)];
  };
  const basis = soft(`These rest on ${count(part.judged_decisions)} decisions from ${part.judged_from}, under version ${part.version}.`);
  const known = ranked.filter((name) => name === SCORE || Object.hasOwn(part.inputs, name));
  return h("details", {}, h("summary", {}, "Every input's PSI"), basis, table(["Input", "PSI", "Limit"], known.map(row)));
}

// Training's distribution beside that of any period. An alarm may come from another version's traffic.
function explorer({ drift: periods, latest_drift: latest, period, version: live }, ranked, alarmed) {
  const [subject, when] = [menu(ranked.map((name) => [name, alarmed.has(name) ? `${named(name)} (alarm)` : named(name)])), menu([])];
  const place = h("div", { id: "distribution" });
  async function draw() {
    const [name, alarm] = [subject.value, alarmed.get(subject.value)];
    const found = await get(`monitoring/distribution?${query({ input: name, version: alarm?.version, model: alarm?.model })}`);
    const version = alarm?.version ?? live;
    const driftFrom = (start) => [...periods, latest].find((part) => part?.start === start && part.version === version);
    const usual = found.periods.findLast(({ start }) => driftFrom(start)?.judged) ?? found.periods.at(-1);
    const chosen = found.periods.find(({ start }) => start === when.value) ?? usual;
    if (!chosen) return soft("There is no decision to compare yet.");
    fill(when, found.periods.toReversed().map(({ start, decisions }) => h("option", { value: start, selected: start === chosen.start }, `${start} (${count(decisions)} decisions)`)));
    return [
      h("p", {}, `${named(name)}: its ${chosen.movement}.`, alarm && ` Its alarm dates from ${alarm.since}, under version ${alarm.version}.`),
      pairedBars(found.bins, ["Training", found.training], [`From ${chosen.start}`, chosen.shares]),
      everyInput(driftFrom(chosen.start), ranked),
    ];
  }
  show(place, draw);
  const controls = h("div", { class: "row", onchange: () => show(place, draw) }, h("label", {}, "Input", subject), h("label", {}, `The ${period} from`, when));
  return [h("h3", {}, "Which way it moved"), controls, place];
}

export function drift(overview) {
  const { drift: periods, period, alarms } = overview;
  const alarmed = new Map(alarms.filter(({ since }) => since).map((alarm) => [alarm.kind === "score_drift" ? SCORE : alarm.subject, alarm]));
  if (!periods.length) return card("Drift", soft("The live version has made no decision yet."), alarmed.size > 0 && explorer(overview, [...alarmed.keys()], alarmed));
  const judged = periods.findLast((part) => part.judged);
  const ranked = [SCORE, ...Object.keys(periods[0].inputs)].toSorted((a, b) => alarmed.has(b) - alarmed.has(a) || height(judged, b) - height(judged, a));
  const decided = Object.entries(COLOURS).map(([name, colour]) => ({ name, colour, values: periods.map((part) => part.shares[name]) }));
  const thin = periods.filter((part) => !part.judged).map((part) => `${part.start} (${count(part.decisions)})`);
  const pooled = periods.some((part) => part.judged_from !== part.start);
  return card(
    "Drift",
    h("div", { class: "pair" }, lineChart(`Decisions, by ${period}`, periods.map((part) => part.start), decided, (value, digits = 0) => percent(value, digits)), psiChart(periods, ranked, alarmed)),
    thin.length > 0 && soft(`These have too few decisions for a PSI: ${thin.join(", ")}.`),
    pooled && soft(`A ${period} with too few decisions for a PSI is pooled with the quiet ${period}s just before it.`),
    explorer(overview, ranked, alarmed),
  );
}
