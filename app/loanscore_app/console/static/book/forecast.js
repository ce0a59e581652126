// What the open loans are expected to lose.
import { get, query } from "../parts/api.js";
import { LINE_COLOURS, periodChart } from "../parts/charts.js";
import { h } from "../parts/dom.js";
import { count, counted, ifGiven } from "../parts/formats.js";
import { figure, table } from "../parts/tables.js";
import { show } from "../parts/waiting.js";
import { bullets, card, folded, menu, soft, tiles } from "../parts/widgets.js";

const SCENARIOS = [
  ["", "As predicted"],
  ["1.5", "Defaults at 1.5 times that"],
  ["2", "Defaults at twice that"],
  ["3", "Defaults at three times that"],
];
const LOANS_APART = {
  in_default: "Already in default",
  cured: "Have defaulted, and caught up",
  dropped: "No longer on the tape",
  past_term: "Past their term",
};

const someDefaults = (defaults) => count(defaults, 1);

function monthsSection(months, legend) {
  const hasLosses = months.some((month) => month.loss != null);
  const values = months.map((month) => (hasLosses ? month.loss : month.defaulted_balance));
  const name = hasLosses ? "Expected loss" : "Balance expected to default";
  const chart = periodChart({
    title: `${name}, by month`,
    dates: months.map((month) => month.month),
    series: [{ name, colour: LINE_COLOURS[0], values }],
    format: legend.shortMoney,
  });
  const rows = months.map((month) => [
    month.month,
    figure(month.defaults, someDefaults),
    figure(month.defaulted_balance, legend.money),
    figure(month.loss, legend.money),
  ]);
  const headings = ["Month", "Defaults", "Their balance", "Loss"];
  const listed = table(headings, rows, { fileName: "forecast-by-month.csv" });
  return h("div", { class: "pair" }, chart, h("div", { class: "records short" }, listed));
}

// `subject` is the member that names each part: "grade" or "vintage".
function partsTable(subject, parts, legend) {
  const rows = parts.map((part) => [
    part[subject] || "None",
    figure(part.loans, count),
    figure(part.balance, legend.money),
    figure(part.twelve_months.defaults, someDefaults),
    figure(part.twelve_months.loss, legend.money),
    figure(part.lifetime.loss, legend.money),
  ]);
  const headings = [
    subject === "grade" ? "Grade" : "Vintage",
    ...["Loans", "Owed", "Defaults in 12 months", "Loss in 12 months", "Lifetime loss"],
  ];
  return folded(`By ${subject}`, table(headings, rows, { fileName: `forecast-by-${subject}.csv` }));
}

function apartSection(apart, legend) {
  const rows = Object.entries(apart)
    .filter(([, exposure]) => exposure.loans > 0)
    .map(([kind, { loans, balance, loss_if_all_default: loss }]) => [
      LOANS_APART[kind],
      figure(loans, count),
      figure(balance, legend.money),
      figure(loss, legend.money),
    ]);
  const headings = ["Open loans", "Loans", "Owed", "Loss if all default"];
  const listed = table(headings, rows, { fileName: "not-forecast.csv" });
  return rows.length > 0 && [h("h3", {}, "Left out of the forecast"), listed];
}

async function forecast(multiple, legend) {
  const figures = await get(`forecast?${query({ multiple })}`);
  const notes = bullets({ class: "soft" }, figures.notes);
  if (figures.loans === 0) return [apartSection(figures.apart, legend), notes];
  return [
    soft(
      `${counted(figures.loans, "open loan")} owed ${legend.money(figures.balance)} in ${figures.as_of}.`,
    ),
    tiles({
      "Defaults in 12 months": count(figures.twelve_months.defaults),
      "Loss in 12 months": ifGiven(figures.twelve_months.loss, legend.money),
      "Lifetime defaults": count(figures.lifetime.defaults),
      "Lifetime loss": ifGiven(figures.lifetime.loss, legend.money),
    }),
    monthsSection(figures.by_month, legend),
    figures.by_grade.some((part) => part.grade) && partsTable("grade", figures.by_grade, legend),
    partsTable("vintage", figures.by_vintage, legend),
    apartSection(figures.apart, legend),
    figures.notes.length > 0 && [h("h3", {}, "What it rests on"), notes],
  ];
}

export function forecastCard(legend) {
  const place = h("div", { id: "forecast" });
  const scenarios = menu(SCENARIOS, { onchange: run });

  function run() {
    show(place, () => forecast(scenarios.value, legend), "Working it out…");
  }

  run();
  return card("Forecast", h("label", { class: "narrow" }, "Scenario", scenarios), place);
}
