// Each month's loans, against what was predicted of them.
import {
  chartedShare,
  LINE_COLOURS,
  lineChart,
  periodChart,
  QUIET_COLOUR,
} from "../parts/charts.js";
import { h } from "../parts/dom.js";
import { count, percent } from "../parts/formats.js";
import { figure, table } from "../parts/tables.js";
import { card, folded, soft } from "../parts/widgets.js";
import { RESULT_HEADINGS, resultCells } from "./results.js";

const [PREDICTED_COLOUR, OBSERVED_COLOUR] = LINE_COLOURS;
const MOST_CURVES = 5;
// Hardly a loan can be in default before this age, in months.
const LEAST_CHARTED_AGE = 4;

function againstPrediction(vintages, horizon) {
  const valuesOf = (name) => vintages.map((vintage) => vintage[name]);
  return periodChart({
    title: `Defaulted within ${horizon}, by vintage`,
    dates: valuesOf("vintage"),
    series: [
      { name: "Predicted", colour: PREDICTED_COLOUR, values: valuesOf("predicted_rate") },
      { name: "Defaulted", colour: OBSERVED_COLOUR, values: valuesOf("observed_rate") },
    ],
    format: chartedShare,
  });
}

// Gives a few of the items, evenly spaced, with the first and the last among them.
function spreadOf(items) {
  if (items.length <= MOST_CURVES) return items;
  const step = (items.length - 1) / (MOST_CURVES - 1);
  return Array.from({ length: MOST_CURVES }, (_, place) => items[Math.round(place * step)]);
}

function curvesChart(vintages, horizon) {
  const charted = spreadOf(vintages.filter(({ curve }) => curve.length > LEAST_CHARTED_AGE));
  if (charted.length === 0) return null;
  const sum = (valueOf) => charted.reduce((total, vintage) => total + valueOf(vintage), 0);
  const predicted = sum((one) => one.loans * one.predicted_rate) / sum((one) => one.loans);
  const curves = charted.map(({ vintage, curve }, place) => ({
    name: vintage,
    colour: LINE_COLOURS[place],
    points: curve.map((y, x) => ({ x, y })),
  }));
  const prediction = {
    name: `Predicted by ${horizon}`,
    colour: QUIET_COLOUR,
    points: [{ x: 0, y: predicted }],
    isThreshold: true,
  };
  return lineChart({
    title: "Defaulted so far, by age in months",
    series: [...curves, prediction],
    format: chartedShare,
    formatX: count,
  });
}

function vintagesTable(vintages, legend) {
  const rows = vintages.map((vintage) => [
    vintage.vintage,
    figure(vintage.age, count),
    ...resultCells(vintage, legend),
    figure(vintage.curve.at(-1), percent),
  ]);
  const headings = ["Vintage", "Age in months", ...RESULT_HEADINGS, "Defaulted so far"];
  return table(headings, rows, { fileName: "vintages.csv" });
}

function curvesTable(vintages) {
  const ageCount = Math.max(...vintages.map(({ curve }) => curve.length));
  if (ageCount === 0) return null;
  const ages = Array.from({ length: ageCount }, (_, age) => age);
  const rows = vintages.map(({ vintage, curve }) => [
    vintage,
    ...ages.map((age) => figure(curve[age], percent)),
  ]);
  const headings = ["Vintage", ...ages.map((age) => `Month ${age}`)];
  const options = { fileName: "vintage-curves.csv", isGrid: true };
  return folded("Every vintage at every age", table(headings, rows, options));
}

export function vintagesCard(vintages, { legend, horizon }) {
  const newestFirst = vintages.toReversed();
  return card(
    "Vintages",
    soft(`A vintage is one month's loans. It is judged once it is ${horizon} old.`),
    h(
      "div",
      { class: "pair" },
      againstPrediction(vintages, horizon),
      curvesChart(vintages, horizon),
    ),
    h("div", { class: "records" }, vintagesTable(newestFirst, legend)),
    curvesTable(newestFirst),
  );
}
