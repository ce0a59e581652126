// The part of a ruling's form in which a reviewer approves on other terms.
import { h } from "../parts/dom.js";
import { exactPercent, inputValue } from "../parts/formats.js";
import { typedAmount, typedPercent } from "../parts/forms.js";
import { soft } from "../parts/widgets.js";

const MOST_MONTHS = 1200;

function typedMonths(text) {
  const months = text.trim().match(/^([1-9]\d*) *(months?)?$/i)?.[1];
  if (!months) throw new Error("The term must be a whole number of months, such as 36.");
  if (months > MOST_MONTHS) throw new Error(`The term can be at most ${MOST_MONTHS} months.`);
  return Number(months);
}

// Gives the `element`, and a function that reads the `terms` which were typed.
export function termsField({ inputs, rate: gradesRate }, legend) {
  const box = (name, asItStands) =>
    h("input", { name, autocomplete: "off", placeholder: asItStands });
  const amount = box("amount", legend.amountField && legend.sentMoney(inputs[legend.amountField]));
  const rate = box("rate", gradesRate != null && exactPercent(gradesRate));
  const term = box("term", legend.termField && inputValue(inputs[legend.termField]));
  const conditions = h("textarea", { name: "conditions", rows: 2 });

  let questionedAmount = null;

  // One zero too many is easily typed, so more than was asked for must be sent twice.
  function confirmed(sum) {
    const asked = Number(inputs[legend.amountField] ?? NaN);
    if (!(sum > asked) || sum === questionedAmount) return sum;
    questionedAmount = sum;
    throw new Error(
      `${legend.exactMoney(sum)} is more than the ${legend.exactMoney(asked)} that was asked for. ` +
        "If you mean it, record the ruling again.",
    );
  }

  function terms() {
    const ifTyped = (control, read) => (control.value.trim() ? read(control.value) : undefined);
    return {
      amount: ifTyped(amount, (text) =>
        confirmed(typedAmount(text, "The amount", legend.currency)),
      ),
      rate: ifTyped(rate, (text) => typedPercent(text, "The rate")),
      term: ifTyped(term, typedMonths),
      conditions: ifTyped(conditions, (text) => text.split("\n").filter((line) => line.trim())),
    };
  }

  const element = h(
    "div",
    { class: "stack" },
    soft("To approve on other terms, fill in those that differ."),
    h(
      "div",
      { class: "fields" },
      h("label", {}, legend.currency ? `Amount (${legend.currency})` : "Amount", amount),
      h("label", {}, "Rate (% a year)", rate),
      h("label", {}, "Term (months)", term),
    ),
    h("label", {}, "Conditions, one on each line", conditions),
  );
  return { element, terms };
}
