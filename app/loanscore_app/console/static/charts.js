// A line chart over periods, and two distributions side by side.
import { h, svg } from "./dom.js";
import { percent } from "./formats.js";
import { table } from "./widgets.js";

export const LINE_COLOURS = [
  "#1f4e8c",
  "#d1542c",
  "#4aa3c7",
  "#b5559a",
  "#6b8e23",
  "#7a5230",
  "#222",
];

// The size of a line chart, and the edges of the area in which its lines are drawn.
const WIDTH = 440;
const HEIGHT = 200;
const PLOT = { left: 44, right: WIDTH - 14, top: 10, bottom: HEIGHT - 26 };
const LABEL_GAP = 6;
const HALF_LABEL_HEIGHT = 4;
const DOT_RADIUS = 2.5;

const MOST_TICK_STEPS = 5;
const LOWEST_TOP = 0.01;
const LONGEST_BAR_PERCENT = 70;

// Gives round values, from 0 up to `highest` or just past it.
function ticksUpTo(highest) {
  const power = 10 ** Math.floor(Math.log10(highest / (MOST_TICK_STEPS - 1)));
  const roundSteps = [1, 2, 5, 10].map((factor) => factor * power);
  const step = roundSteps.find((candidate) => highest / candidate <= MOST_TICK_STEPS);
  const stepCount = Math.ceil(highest / step);
  return Array.from({ length: stepCount + 1 }, (_, place) => place * step);
}

// Gives the functions that turn a period's place into `x`, and a value into `y`.
function scaleOf(periodCount, topValue) {
  return {
    x(period) {
      const share = periodCount > 1 ? period / (periodCount - 1) : 0.5;
      return PLOT.left + (PLOT.right - PLOT.left) * share;
    },
    y(value) {
      return PLOT.bottom - ((PLOT.bottom - PLOT.top) * value) / topValue;
    },
  };
}

function gridLine(label, y) {
  const labelPlace = { x: PLOT.left - LABEL_GAP, y: y + HALF_LABEL_HEIGHT, "text-anchor": "end" };
  return [
    svg("line", { x1: PLOT.left, x2: PLOT.right, y1: y, y2: y }),
    svg("text", labelPlace, label),
  ];
}

// Labels the first period, the middle one and the last.
function dateLabels(dates, scale) {
  const last = dates.length - 1;

  function anchorOf(period) {
    if (last === 0) return "middle";
    if (period === 0) return "start";
    return period === last ? "end" : "middle";
  }

  const labelled = new Set([0, Math.floor(last / 2), last]);
  return [...labelled].map((period) => {
    const place = { x: scale.x(period), y: HEIGHT - LABEL_GAP, "text-anchor": anchorOf(period) };
    return svg("text", place, dates[period]);
  });
}

function drawSeries({ name, values, colour, isThreshold }, { dates, scale, format }) {
  const points = [];
  for (const [period, value] of values.entries()) {
    if (value == null) continue;
    const hint = `${name}, ${dates[period]}: ${format(value, 1)}`;
    points.push({ x: scale.x(period), y: scale.y(value), hint });
  }

  const level = scale.y(values[0]);
  const fromEdgeToEdge = [
    { x: PLOT.left, y: level },
    { x: PLOT.right, y: level },
  ];
  const corners = isThreshold ? fromEdgeToEdge : points;
  const line = svg("polyline", {
    points: corners.map(({ x, y }) => `${x},${y}`).join(" "),
    stroke: colour,
    "stroke-dasharray": isThreshold && "5 4",
  });

  const radius = isThreshold ? 0 : DOT_RADIUS;
  const dots = points.map(({ x, y, hint }) =>
    svg("circle", { cx: x, cy: y, r: radius, fill: colour }, svg("title", {}, hint)),
  );
  return [line, dots];
}

// Each series has a `name`, a `colour` and `values`, with a number or null for each of the `dates`.
// A series that `isThreshold` is drawn level and dashed. `format` takes a value and, for the hint
// over a dot, a number of digits.
export function lineChart({ title, dates, series, format }) {
  const allValues = series.flatMap(({ values }) => values);
  const ticks = ticksUpTo(Math.max(...allValues, LOWEST_TOP));
  const scale = scaleOf(dates.length, ticks.at(-1));

  const picture = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    ticks.map((tick) => gridLine(format(tick), scale.y(tick))),
    dateLabels(dates, scale),
    series.map((one) => drawSeries(one, { dates, scale, format })),
  );
  const legend = series.map(({ name, colour }) =>
    h("span", {}, h("i", { style: `background:${colour}` }), name),
  );
  return h(
    "figure",
    { class: "chart" },
    h("figcaption", {}, title),
    picture,
    h("div", { class: "legend" }, legend),
  );
}

// Each side has a `name`, and `shares`, with one share for each of the `labels`.
export function pairedBars(labels, sides) {
  const largestShare = Math.max(...sides.flatMap((side) => side.shares));

  function bar(share, sideNumber) {
    const width = (LONGEST_BAR_PERCENT * share) / largestShare;
    const filled = h("i", { style: `width:${width}%` });
    return h("span", { class: `bar side-${sideNumber}` }, filled, percent(share));
  }

  const headings = ["Value", ...sides.map((side) => side.name)];
  const rows = labels.map((label, row) => {
    const bars = sides.map((side, sideNumber) => bar(side.shares[row], sideNumber));
    return [label, ...bars];
  });
  return h("div", { class: "bars" }, table(headings, rows, { texts: headings.length }));
}
