// The controls that settle how a table is read.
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

// Gives the `fields` for some of the parameters, and a function that gives their `choices`.
// A choice is empty where the service is to decide.
export function readingControls(names = Object.keys(READING)) {
  const controls = names.map((name) => ({ name, control: controlFor(READING[name].choices) }));
  return {
    fields: controls.map(({ name, control }) => h("label", {}, READING[name].label, control)),
    choices: () =>
      Object.fromEntries(controls.map(({ name, control }) => [name, control.value.trim()])),
  };
}
