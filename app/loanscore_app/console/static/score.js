// A form made from the live schema. Its answers are trials.
import { answerCard } from "./answer.js";
import { get, post, query } from "./api.js";
import { fill, h, onSubmit } from "./dom.js";
import { show } from "./waiting.js";
import { card, errorMessage, soft } from "./widgets.js";

// A field whose categories have more characters than this is given more room.
const LONGEST_SHORT_CATEGORY = 14;
const ABOUT =
  "These are typical values. Empty a field to send a gap. " +
  "A trial is logged, but stays out of the monitoring.";
// Under this header, the service's advice is for a person who types, and not for a program.
const WORDED_FOR_THIS_PAGE = { "Loanscore-Console": "form" };

// These outlive the page, so that they are still there after a look at another.
const typedValues = new Map();
// The empty name stands for the live model.
let chosenModel = "";
// The latest `reply`, and the `question` that it answered.
let latestAnswer = null;

// A list is typed as JSON text. The example has one record on a line.
function makeListField({ name, typicalValue: records, place }) {
  const faultId = `fault-${place}`;
  const lines = records.map((record) => JSON.stringify(record, null, 1).replace(/\n */g, " "));
  const input = h(
    "textarea",
    { name, rows: 4, spellcheck: "false", "aria-describedby": faultId },
    typedValues.get(name) ?? `[${lines.join(",\n")}]`,
  );
  const fault = h("span", { id: faultId, class: "fault" });
  const label = h("label", {}, `${name} (records as JSON, or [] for none)`, input);
  return { name, input, fault, node: h("div", { class: "whole-row" }, label, fault) };
}

// Makes the field for one input. `property` is its JSON Schema, and `place` its place in the form.
function makeField({ name, property, typicalValue, place }) {
  const { examples: categories = [], title = name, description: unit, format } = property;
  const hasCategories = categories.length > 0;
  const listId = `known-${place}`;
  const faultId = `fault-${place}`;

  const input = h("input", {
    name,
    value: typedValues.get(name) ?? typicalValue ?? "",
    autocomplete: "off",
    list: hasCategories && listId,
    "aria-describedby": faultId,
  });
  const hint = format === "date" ? "year-month-day" : unit;
  const fault = h("span", { id: faultId, class: "fault" });
  const options = categories.map((category) => h("option", { value: category }));
  const isRoomy = categories.some((category) => category.length > LONGEST_SHORT_CATEGORY);
  const node = h(
    "div",
    { class: isRoomy && "roomy" },
    h("label", {}, hint ? `${title} (${hint})` : title, input),
    fault,
    hasCategories && h("datalist", { id: listId }, options),
  );
  return { name, input, fault, node };
}

// Gives a fault's text if it is this field's. A fault in a record is named as `list[0].field`.
function faultText({ field, detail }, name) {
  if (field === name) return detail;
  return field.startsWith(`${name}[`) ? `${field}: ${detail}` : null;
}

class ScoreForm {
  // The reply to /schema that the form was last made from.
  #live = null;
  #fields = [];
  #grid = h("div", { class: "fields" });
  #modelMenu = h("select");
  #result = h("div", { id: "result", "aria-live": "polite" });

  constructor(live) {
    this.#follow(live);
    this.#showAnswer();
  }

  page() {
    // The list of models is brought up to date as the user reaches for it.
    const refresh = () => this.#refresh();
    const modelField = h(
      "label",
      { onfocusin: refresh, onpointerenter: refresh },
      "Model",
      this.#modelMenu,
    );
    const listeners = {
      onsubmit: onSubmit(() => this.#submit()),
      oninput: ({ target }) => this.#noteChange(target),
      onchange: ({ target }) => {
        if (target === this.#modelMenu) this.#noteChange(target);
      },
    };
    const actions = h(
      "div",
      { class: "row actions" },
      modelField,
      h("button", {}, "Score as a trial"),
    );
    const form = h("form", listeners, this.#grid, actions);
    return h("div", { class: "split" }, card(null, soft(ABOUT), form), this.#result);
  }

  // Brings the form into line with what is live. What has not changed is left, and keeps its focus.
  #follow(live) {
    const before = this.#live;
    this.#live = live;
    if (JSON.stringify(live.application) !== JSON.stringify(before?.application)) {
      this.#makeFields(live.application);
    }
    if (live.version !== before?.version || live.model !== before?.model) {
      this.#listModels(live);
    }
  }

  #makeFields({ required, properties, examples }) {
    const [typical] = examples;
    this.#fields = required.map((name, place) => {
      const property = properties[name];
      const make = property.items ? makeListField : makeField;
      return make({ name, property, typicalValue: typical[name], place });
    });
    fill(
      this.#grid,
      this.#fields.map((field) => field.node),
    );
  }

  #listModels({ model: liveModel, models }) {
    const others = models.filter((name) => name !== liveModel);
    if (!others.includes(chosenModel)) chosenModel = "";
    fill(
      this.#modelMenu,
      h("option", { value: "" }, `${liveModel} (live)`),
      others.map((name) => h("option", { value: name }, name)),
    );
    this.#modelMenu.value = chosenModel;
  }

  #application() {
    const values = this.#fields.map(({ name, input }) => [name, input.value.trim() || null]);
    return Object.fromEntries(values);
  }

  // Gives all that an answer depends on, as text that can be compared.
  #question() {
    const { version, model, strategy } = this.#live;
    return JSON.stringify([this.#application(), chosenModel, version, model, strategy]);
  }

  // An answer shows only for as long as the form asks the question that it answered.
  #standingAnswer() {
    if (!latestAnswer) {
      return card(null, soft("The decision, its reasons and its points will show here."));
    }
    if (latestAnswer.question !== this.#question()) {
      return card(null, soft("This has changed since it was scored. Score it again."));
    }
    return answerCard(latestAnswer.reply);
  }

  #showAnswer() {
    fill(this.#result, this.#standingAnswer());
  }

  #noteChange(control) {
    if (control === this.#modelMenu) {
      chosenModel = control.value;
    } else {
      typedValues.set(control.name, control.value);
    }
    this.#showAnswer();
  }

  async #refresh() {
    const questionBefore = this.#question();
    this.#follow(await get("schema").catch(() => this.#live));
    if (this.#question() !== questionBefore) this.#showAnswer();
  }

  async #submit() {
    await show(this.#result, () => this.#decide());
    if (this.#result.querySelector(".verdict")) this.#result.scrollIntoView({ block: "nearest" });
  }

  async #decide() {
    await this.#requireNoNewInputs();
    const question = this.#question();
    this.#markFaults([]);
    try {
      const path = `explain?${query({ trial: true, model: chosenModel })}`;
      const reply = await post(path, this.#application(), WORDED_FOR_THIS_PAGE);
      latestAnswer = { question, reply };
    } catch (error) {
      this.#markFaults(error.faults ?? []);
      const firstMarked = this.#fields.find((field) => field.input.ariaInvalid);
      if (!firstMarked) return errorMessage(error.message);
      firstMarked.input.focus();
      return errorMessage("It was not scored. Mend the marked fields.");
    }
    return this.#standingAnswer();
  }

  // A new field holds a typical value, which must not be scored before the user has seen it.
  async #requireNoNewInputs() {
    const names = () => this.#fields.map((field) => field.name);
    const seenNames = names();
    this.#follow(await get("schema"));
    const newNames = names().filter((name) => !seenNames.includes(name));
    if (newNames.length > 0) {
      throw new Error(
        `Another version has gone live, which also needs: ${newNames.join(", ")}. ` +
          "Fill them in, and score again.",
      );
    }
  }

  #markFaults(faults) {
    for (const field of this.#fields) {
      const texts = faults.map((fault) => faultText(fault, field.name)).filter(Boolean);
      field.input.ariaInvalid = texts.length > 0 ? "true" : null;
      fill(field.fault, texts.join(". "));
    }
  }
}

export async function scorePage({ liveSchema }) {
  return new ScoreForm(await liveSchema).page();
}
