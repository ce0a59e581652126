// The fields of an application, made from the live schema. They score one, or correct one.
import { fill, h } from "../parts/dom.js";
import { listField } from "./list-field.js";

// A field whose categories have more characters than this is given more room.
const LONGEST_SHORT_CATEGORY = 14;

// `property` is the field's JSON Schema. It gives the field's `input`, the element for its `fault`,
// the `node` that holds both, and a function to `read` its value. `placeOf` is for lists.
function singleField({ name, property, value, legend, faultId }) {
  const { examples: categories = [], description: unit, format } = property;
  const listId = categories.length > 0 && `${faultId}-categories`;
  const input = h("input", {
    name,
    value: value == null ? "" : String(value),
    autocomplete: "off",
    list: listId,
    "aria-describedby": faultId,
  });
  const currency = legend.moneyFields.has(name) && legend.currency;
  const hint = format === "date" ? "year-month-day" : currency || unit;
  const label = hint ? `${legend.label(name)} (${hint})` : legend.label(name);

  const fault = h("span", { id: faultId, class: "fault" });
  const options = categories.map((category) => h("option", { value: category }));
  const isRoomy = categories.some((category) => category.length > LONGEST_SHORT_CATEGORY);
  const node = h(
    "div",
    { class: isRoomy && "roomy" },
    h("label", {}, label, input),
    fault,
    listId && h("datalist", { id: listId }, options),
  );
  return { name, input, fault, node, read: () => input.value.trim() || null, placeOf: () => null };
}

function mark(field, text) {
  field.input.ariaInvalid = text ? "true" : null;
  fill(field.fault, text);
}

export class ApplicationFields {
  #fields;

  // `schema` is an application's JSON Schema, and the fields begin with `values`.
  constructor({ required, properties }, values, legend) {
    this.#fields = required.map((name, place) => {
      const property = properties[name];
      const make = property.items ? listField : singleField;
      return make({ name, property, value: values[name], legend, faultId: `fault-${place}` });
    });
    for (const field of this.#fields) field.node.addEventListener("input", () => mark(field, null));
    this.names = required;
    this.element = h(
      "div",
      { class: "fields" },
      this.#fields.map((field) => field.node),
    );
  }

  // Gives all that is typed or chosen, as text that can be compared.
  get state() {
    const controls = [...this.element.querySelectorAll("input, textarea, select")];
    return JSON.stringify(controls.map((control) => control.value.trim()));
  }

  get changedNames() {
    const changed = this.#fields.filter(({ input }) => input.value !== input.defaultValue);
    return changed.map((field) => field.name);
  }

  // `texts` maps fields' names to what is to stand in them.
  type(texts) {
    for (const { name, input } of this.#fields) input.value = texts.get(name) ?? input.value;
  }

  clearFaults() {
    for (const field of this.#fields) mark(field, null);
  }

  // Calls `send` with the values of these fields. Any faults are marked at their fields.
  async submit(names, send) {
    this.clearFaults();
    const values = [];
    for (const field of this.#fields.filter(({ name }) => names.includes(name))) {
      try {
        values.push([field.name, await field.read()]);
      } catch (error) {
        mark(field, error.message);
      }
    }
    this.#requireNoFault();
    try {
      return await send(Object.fromEntries(values));
    } catch (error) {
      this.#markFaults(error.problem?.errors ?? []);
      this.#requireNoFault();
      throw error;
    }
  }

  #markFaults(faults) {
    for (const field of this.#fields) {
      const texts = faults.flatMap(({ field: name, detail }) => {
        const place = name === field.name ? "" : field.placeOf(name);
        return place === null ? [] : [place + detail];
      });
      mark(field, texts.join("\n"));
    }
  }

  #requireNoFault() {
    const firstMarked = this.#fields.find((field) => field.input.ariaInvalid);
    if (!firstMarked) return;
    firstMarked.input.focus();
    throw new Error("It was not scored. Mend the marked fields.");
  }
}
