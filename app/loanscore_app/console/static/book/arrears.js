// How many of each vintage's loans were behind at an early age. It warns long before defaults do.
import { chartedShare, LINE_COLOURS, periodChart } from "../parts/charts.js";
import { h } from "../parts/dom.js";
import { count, percent } from "../parts/formats.js";
import { figure, table } from "../parts/tables.js";
import { card, soft } from "../parts/widgets.js";

function comparison({ age, recent, earlier, alarm }) {
  if (!recent) return null;
  const { first_vintage: first, last_vintage: last } = recent;
  const which = first === last ? first : `${first} to ${last}`;
  const text =
    `At ${age} months, ${percent(recent.rate)} of the loans of ${which} were behind, against ` +
    `${percent(earlier.rate)} of earlier ones. ${alarm ? "That is beyond chance." : "No alarm is raised."}`;
  return h("p", { class: alarm ? "error" : null }, text);
}

// `allAges` has the figures for each early age, in months.
export function arrearsCard(allAges) {
  const ages = allAges.filter((age) => age.vintages.length > 0);
  if (ages.length === 0) return null;
  const months = [...new Set(ages.flatMap((age) => age.vintages.map((one) => one.vintage)))].sort();
  const figuresOf = (age, month) => age.vintages.find((one) => one.vintage === month);

  const chart = periodChart({
    title: "Behind, by vintage",
    dates: months,
    series: ages.map((age, place) => ({
      name: `At ${age.age} months`,
      colour: LINE_COLOURS[place],
      values: months.map((month) => figuresOf(age, month)?.rate),
    })),
    format: chartedShare,
  });
  const headings = ages.flatMap(({ age }) => [`Loans at ${age} months`, `Behind at ${age} months`]);
  const cellsOf = (seen) => [figure(seen?.loans, count), figure(seen?.rate, percent)];
  const rows = months
    .toReversed()
    .map((month) => [
      h("time", {}, month),
      ...ages.flatMap((age) => cellsOf(figuresOf(age, month))),
    ]);
  const listed = table(["Vintage", ...headings], rows, { fileName: "early-arrears.csv" });
  return card(
    "Early arrears",
    soft(`A loan is behind if it is ${ages[0].days} days or more past due, or has defaulted.`),
    ages.map(comparison),
    h("div", { class: "pair" }, chart, h("div", { class: "records short" }, listed)),
  );
}
