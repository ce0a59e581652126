// The settings in which another version or strategy differs from the live one.
import { h } from "../parts/dom.js";
import { exactPercent } from "../parts/formats.js";
import { table } from "../parts/tables.js";

// The service names a setting as `cutoff`, or by its place, as in `grade A, rate`.
const SPOKEN = {
  cutoff_score: "least score",
  review_from: "refer from",
  loss_given_default: "loss given default",
  limit_text: "reason for a limit",
  funding_rate: "funding rate",
  take_up: "offers accepted",
};
const SHARES = [
  "cutoff",
  "review_from",
  "loss_given_default",
  "below",
  "rate",
  "funding_rate",
  "take_up",
];
const SUMS = ["limit", "least", "step", "cost"];

function shown(setting, value, legend) {
  if (value == null) return h("span", { class: "soft" }, "not set");
  if (typeof value === "number" && SHARES.includes(setting)) return exactPercent(value);
  if (typeof value === "number" && SUMS.includes(setting)) return legend.exactMoney(value);
  if (setting === "amount" || setting === "term") return legend.label(value);
  if (value === true) return "yes";
  const text = [value].flat(2).join(", ");
  return setting === "when" || setting === "limit" ? h("code", {}, text) : text;
}

export function differencesTable(differences, { otherName, legend }) {
  const rows = differences.map(({ what, live, proposed }) => {
    const places = what.split(", ");
    const setting = places.pop();
    const name = [...places, Object.hasOwn(SPOKEN, setting) ? SPOKEN[setting] : setting].join(", ");
    const capitalised = name[0].toUpperCase() + name.slice(1);
    return [capitalised, shown(setting, live, legend), shown(setting, proposed, legend)];
  });
  return h(
    "div",
    { class: "differences" },
    table(["Setting", "Live", otherName], rows, { texts: 3 }),
  );
}
