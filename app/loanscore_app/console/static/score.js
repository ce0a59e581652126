// A form made from the live schema. Its answers are trials.
import { post } from "./api.js";
import { explained } from "./answer.js";
import { card, h, onSubmit, show, soft } from "./dom.js";

function control(property, value) {
  if (!property.examples) {
    return h("input", { value: value ?? "", ...(property.format === "date" ? { type: "date" } : { inputmode: "decimal" }) });
  }
  const options = property.examples.map((label) => h("option", { value: label, selected: label === value }, label));
  return h("select", {}, options, h("option", { value: "", selected: value == null }, "(empty)"));
}

export function scorePage({ application, model, models }) {
  const inputs = new Map(application.required.map((name) => [name, control(application.properties[name], application.examples[0][name])]));
  const choice = h("select", {}, models.map((name) => h("option", { value: name, selected: name === model }, name === model ? `${name} (live)` : name)));
  const result = h("div", { id: "result", "aria-live": "polite" }, card(null, soft("The decision, its reasons and its points will show here.")));

  async function decide() {
    const values = Object.fromEntries([...inputs].map(([name, input]) => [name, input.value.trim() || null]));
    for (const input of inputs.values()) input.ariaInvalid = null;
    try {
      return explained(await post(`explain?trial=true&model=${choice.value}`, values));
    } catch (error) {
      for (const { field } of error.faults ?? []) inputs.get(field)?.setAttribute("aria-invalid", "true");
      throw error;
    }
  }

  const submit = onSubmit(async () => {
    await show(result, decide);
    result.scrollIntoView({ block: "nearest" });
  });
  const label = ([name, input]) => {
    const unit = application.properties[name].format ? "" : application.properties[name].description;
    return h("label", {}, unit ? `${name} (${unit})` : name, input);
  };
  const form = h(
    "form",
    { onsubmit: submit },
    h("div", { class: "fields" }, [...inputs].map(label)),
    h("div", { class: "row actions" }, h("label", {}, "Model", choice), h("button", {}, "Score as a trial")),
  );
  const about = soft("These are typical values. Empty a field to send a gap. A trial is logged, but stays out of the monitoring.");
  return h("div", { class: "split" }, card(null, about, form), result);
}
