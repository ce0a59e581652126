// The controls that settle how a file is read.
import { h } from "./dom.js";
import { menu } from "./widgets.js";

// Each control sets the query parameter of its name. One that has no `choices` takes any text.
// The service's messages quote these labels and choices, from its own list in messages.py.
const READING = {
  decimal: { label: "Numbers", choices: { point: "1,200.50", comma: "1.200,50" } },
  dates: { label: "Dates", choices: { "day-first": "31/12/2024", "month-first": "12/31/2024" } },
  ragged: { label: "Short rows", choices: { pad: "Fill with gaps", skip: "Skip" } },
  sheet: { label: "Sheet" },
  encoding: { label: "Encoding" },
};

function controlFor(choices) {
  if (!choices) return h("input", { placeholder: "Automatic" });
  return menu([["", "Automatic"], ...Object.entries(choices)]);
}

// These outlive the page, so that a look elsewhere changes no choice.
const controls = Object.entries(READING).map(([name, { label, choices }]) => ({
  name,
  label,
  control: controlFor(choices),
}));

export function readingFields() {
  const labelled = controls.map(({ label, control }) => h("label", {}, label, control));
  return h("div", { class: "fields" }, labelled);
}

// Gives the value of each parameter. It is empty where the service is to decide.
export function readingChoices() {
  return Object.fromEntries(controls.map(({ name, control }) => [name, control.value.trim()]));
}
