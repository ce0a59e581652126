// Forms that act on the service.
import { fill, h, reveal } from "./dom.js";
import { errorMessage } from "./widgets.js";

// `act` is given the value of the button that was pressed. It runs once, however often a button is
// pressed meanwhile. Its error shows until the user changes something.
//
// If the act `isFinal`, only a button sets it off, and not the Enter key in a field.
export function actionForm({ fields, controls, act, isFinal = true }) {
  const problem = h("div");

  async function onsubmit(event) {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    fill(problem);
    try {
      await act(event.submitter?.value);
    } catch (error) {
      fill(problem, errorMessage(error.message));
      reveal(form.querySelector("[aria-invalid]") ?? problem);
    }
    form.ariaBusy = null;
  }

  function onkeydown(event) {
    if (isFinal && event.key === "Enter" && event.target.matches("input")) event.preventDefault();
  }

  const form = h(
    "form",
    { class: "stack", onsubmit, onkeydown, oninput: () => fill(problem) },
    fields,
    problem,
    h("div", { class: "row" }, controls),
  );
  return form;
}

// Each choice is a value and its text.
export function radios(name, choices, { chosen = null } = {}) {
  const radio = ([value, text]) => {
    const attributes = { type: "radio", name, value, required: true, checked: value === chosen };
    return h("label", { class: "check" }, h("input", attributes), text);
  };
  return h("div", { class: "row choices" }, choices.map(radio));
}

// Reads a percentage as people type it, and gives a fraction. `what` names it in an error.
export function typedPercent(text, what) {
  const parts = text.trim().match(/^(?<figure>\d+([.,]\d+)?) *(?<sign>%?)$/)?.groups;
  const figure = Number(parts?.figure.replace(",", "."));
  if (!(figure <= 100)) throw new Error(`${what} must be a percentage up to 100, such as 12.5.`);
  if (figure > 0 && figure < 1 && !parts.sign) {
    const meant = Number((100 * figure).toPrecision(12));
    throw new Error(`${what} is a percentage. Type ${meant}%, or ${figure}% if you mean that.`);
  }
  return Number((figure / 100).toPrecision(12));
}

// Reads a sum of money as people type it. It refuses 8.000, which means two things.
export function typedAmount(text, what, currency) {
  const bare = text.replace(currency, "").replaceAll(/\s/g, "");
  const hasCommasInThousands = /^[1-9]\d{0,2}(,\d{3})+(\.\d\d?)?$/.test(bare);
  const plain = hasCommasInThousands ? bare.replaceAll(",", "") : bare.replace(",", ".");
  if (/^\d+(\.\d\d?)?$/.test(plain) && Number(plain) > 0) return Number(plain);
  throw new Error(`${what} must be a sum such as 8000 or 8,000.50.`);
}
