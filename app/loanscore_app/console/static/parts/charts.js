// Line charts, and two distributions side by side.
import { h, svg } from "./dom.js";
import { exactPercent, percent } from "./formats.js";
import { table } from "./tables.js";

export const LINE_COLOURS = [
  "#1f4e8c",
  "#d1542c",
  "#4aa3c7",
  "#b5559a",
  "#6b8e23",
  "#7a5230",
  "#222",
];
export const QUIET_COLOUR = "#8892a0";

// The size of a line chart, and the edges of the area in which its lines are drawn. A phone gets a
// narrower chart, since the labels of a wide one would shrink with it.
const WIDTH = innerWidth < 500 ? 290 : 500;
const HEIGHT = 210;
const PLOT = { left: 58, right: WIDTH - 10, top: 10, bottom: HEIGHT - 26 };
const LABEL_GAP = 6;
const HALF_LABEL_HEIGHT = 4;
const DOT_RADIUS = 2.5;
const MARKED_RADIUS = 6;
const MOST_DOTS = 40;

const MOST_TICK_STEPS = 5;
const LEAST_SPAN = 0.01;
const LONGEST_BAR_PERCENT = 70;

// Gives round values that span these, and zero.
function ticksSpanning(values) {
  const lowest = Math.min(0, ...values);
  const highest = Math.max(lowest + LEAST_SPAN, 0, ...values);
  const span = highest - lowest;
  const power = 10 ** Math.floor(Math.log10(span / (MOST_TICK_STEPS - 1)));
  const roundSteps = [1, 2, 5, 10].map((factor) => factor * power);
  const step = roundSteps.find((candidate) => span / candidate <= MOST_TICK_STEPS);
  const first = Math.floor(lowest / step);
  const tickCount = Math.ceil(highest / step) - first + 1;
  return Array.from({ length: tickCount }, (_, place) => (first + place) * step);
}

// Gives the function that puts a value between two edges, which stand for the ends of its ticks.
function scaleOf(ticks, firstEdge, lastEdge) {
  const span = ticks.at(-1) - ticks[0];
  return (value) => firstEdge + (lastEdge - firstEdge) * (span ? (value - ticks[0]) / span : 0.5);
}

function gridLine(label, y) {
  const labelPlace = { x: PLOT.left - LABEL_GAP, y: y + HALF_LABEL_HEIGHT, "text-anchor": "end" };
  return [
    svg("line", { x1: PLOT.left, x2: PLOT.right, y1: y, y2: y }),
    svg("text", labelPlace, label),
  ];
}

function bottomLabels(ticks, format, scale) {
  function anchorOf(place) {
    if (ticks.length > 1 && place === 0) return "start";
    return ticks.length > 1 && place === ticks.length - 1 ? "end" : "middle";
  }

  const isCrowded = WIDTH < 400 && ticks.length > 4;
  return ticks.map((tick, place) => {
    if (isCrowded && place % 2) return null;
    const position = { x: scale(tick), y: HEIGHT - LABEL_GAP, "text-anchor": anchorOf(place) };
    return svg("text", position, format(tick));
  });
}

function drawSeries({ name, points, colour, isThreshold }, { x, y, formatX, format }) {
  const edgeToEdge = [PLOT.left, PLOT.right].map((edge) => [edge, y(points[0].y)]);
  const corners = isThreshold ? edgeToEdge : points.map((point) => [x(point.x), y(point.y)]);
  const line = svg("polyline", {
    points: corners.join(" "),
    stroke: colour,
    "stroke-dasharray": isThreshold && "5 4",
  });
  if (isThreshold) return line;

  const usualRadius = points.length > MOST_DOTS ? 1 : DOT_RADIUS;
  const dots = points.map((point) => {
    const radius = point.isMarked ? MARKED_RADIUS : usualRadius;
    const hint = svg("title", {}, `${name}, ${formatX(point.x)}: ${format(point.y, 1)}`);
    return svg("circle", { cx: x(point.x), cy: y(point.y), r: radius, fill: colour }, hint);
  });
  return [line, dots];
}

// Each series has a `name`, a `colour` and `points`. A point has `x` and `y`, and a larger dot if it
// `isMarked`. A series that `isThreshold` is drawn level and dashed.
//
// `format` writes a value of y. For the hint over a dot, it is also given a number of digits.
export function lineChart({ title, series: allSeries, format, formatX, xTicks = null }) {
  const series = allSeries
    .map((one) => ({ ...one, points: one.points.filter((point) => point.y != null) }))
    .filter((one) => one.points.length > 0);
  const points = series.flatMap((one) => one.points);
  const yTicks = ticksSpanning(points.map((point) => point.y));
  const bottomTicks = xTicks ?? ticksSpanning(points.map((point) => point.x));
  const x = scaleOf(bottomTicks, PLOT.left, PLOT.right);
  const y = scaleOf(yTicks, PLOT.bottom, PLOT.top);

  const picture = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    yTicks.map((tick) => gridLine(format(tick), y(tick))),
    bottomLabels(bottomTicks, formatX, x),
    series.map((one) => drawSeries(one, { x, y, formatX, format })),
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

// A line chart whose series have `values` in the place of points: a number or null for each date.
export function periodChart({ title, dates, series, format }) {
  const last = dates.length - 1;
  const middle = WIDTH > 400 && last > 3 ? [Math.floor(last / 2)] : [];
  return lineChart({
    title,
    series: series.map((one) => ({ ...one, points: one.values.map((y, x) => ({ x, y })) })),
    format,
    formatX: (place) => dates[place],
    xTicks: [...new Set([0, ...middle, last])],
  });
}

// Writes a share for a chart. On an axis it has no needless zeros.
export function chartedShare(share, digits = null) {
  return digits === null ? exactPercent(share) : percent(share, digits);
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
  return h(
    "div",
    { class: "bars" },
    table(headings, rows, { texts: headings.length, isGrid: true }),
  );
}
