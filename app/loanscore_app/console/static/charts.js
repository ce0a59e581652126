// A line chart over periods, and two distributions side by side.
import { h, percent, svg, table } from "./dom.js";

export const LINES = ["#1f4e8c", "#d1542c", "#4aa3c7", "#b5559a", "#6b8e23", "#7a5230", "#222"];
const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [440, 200, 44, 14, 10, 26];

function roundStep(most) {
  const power = 10 ** Math.floor(Math.log10(most / 4));
  return [1, 2, 5, 10].map((step) => step * power).find((step) => most / step <= 5);
}

// series: [{name, values, colour, dashed}], each with a value or null for each of `starts`. A dashed one is level.
export function lineChart(title, starts, series, format) {
  const most = Math.max(...series.flatMap(({ values }) => values), 0.01);
  const step = roundStep(most);
  const ticks = Array.from({ length: Math.ceil(most / step) + 1 }, (_, at) => at * step);
  const x = (at) => LEFT + (WIDTH - LEFT - RIGHT) * (starts.length > 1 ? at / (starts.length - 1) : 0.5);
  const y = (value) => HEIGHT - BOTTOM - ((HEIGHT - TOP - BOTTOM) * value) / ticks.at(-1);
  const grid = ticks.map((tick) => [
    svg("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(tick), y2: y(tick) }),
    svg("text", { x: LEFT - 6, y: y(tick) + 4, "text-anchor": "end" }, format(tick)),
  ]);
  const last = starts.length - 1;
  const anchor = (at) => (last && at === 0 ? "start" : last && at === last ? "end" : "middle");
  const dates = [...new Set([0, Math.floor(last / 2), last])].map((at) => svg("text", { x: x(at), y: HEIGHT - 6, "text-anchor": anchor(at) }, starts[at]));
  const lines = series.map(({ name, values, colour, dashed }) => [
    svg("polyline", { points: dashed ? `${LEFT},${y(values[0])} ${WIDTH - RIGHT},${y(values[0])}` : values.flatMap((value, at) => (value == null ? [] : `${x(at)},${y(value)}`)).join(" "), stroke: colour, "stroke-dasharray": dashed && "5 4" }),
    values.map((value, at) => value != null && svg("circle", { cx: x(at), cy: y(value), r: dashed ? 0 : 2.5, fill: colour }, svg("title", {}, `${name}, ${starts[at]}: ${format(value, 1)}`))),
  ]);
  const legend = series.map(({ name, colour }) => h("span", {}, h("i", { style: `background:${colour}` }), name));
  const picture = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title }, grid, dates, lines);
  return h("figure", { class: "chart" }, h("figcaption", {}, title), picture, h("div", { class: "legend" }, legend));
}

// Each side is a name, and a share for each of `labels`.
export function pairedBars(labels, ...sides) {
  const most = Math.max(...sides.flatMap(([, shares]) => shares));
  const bar = (share, side) => h("span", { class: `bar side-${side}` }, h("i", { style: `width:${(70 * share) / most}%` }), percent(share));
  const rows = labels.map((label, at) => [label, ...sides.map(([, shares], side) => bar(shares[at], side))]);
  return h("div", { class: "bars" }, table(["Value", ...sides.map(([name]) => name)], rows, 3));
}
