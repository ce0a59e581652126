// A form made from the live schema. Its answers are trials.
import { answerCards } from "../application/answer.js";
import { ApplicationFields } from "../application/fields.js";
import { get, post, query } from "../parts/api.js";
import { fill, h, onSubmit, reveal } from "../parts/dom.js";
import { Legend } from "../parts/legend.js";
import { show } from "../parts/waiting.js";
import { card, soft } from "../parts/widgets.js";

const ABOUT =
  "These are typical values. Empty a field to send a gap. " +
  "A trial is logged, but stays out of the monitoring.";

// These outlive the page, so that they are still there after a look at another.
const typedValues = new Map();
// The empty name stands for the live model.
let chosenModel = "";
// The latest `reply`, and the `question` that it answered.
let latestAnswer = null;

class ScoreForm {
  // The reply to /schema that the form was last made from.
  #live = null;
  #fields = null;
  #placeOfFields = h("div");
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
    };
    const actions = h(
      "div",
      { class: "row actions" },
      modelField,
      h("button", {}, "Score as a trial"),
    );
    const form = h("form", listeners, this.#placeOfFields, actions);
    return h("div", { class: "split" }, card(null, soft(ABOUT), form), this.#result);
  }

  get #legend() {
    return new Legend(this.#live.legend);
  }

  // Brings the form into line with what is live. What has not changed is left, and keeps its focus.
  #follow(live) {
    const before = this.#live;
    this.#live = live;
    if (JSON.stringify(live.application) !== JSON.stringify(before?.application)) {
      const [typical] = live.application.examples;
      this.#fields = new ApplicationFields(live.application, typical, this.#legend);
      this.#fields.type(typedValues);
      fill(this.#placeOfFields, this.#fields.element);
    }
    if (live.version !== before?.version || live.model !== before?.model) {
      this.#listModels(live);
    }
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

  // Gives all that an answer depends on, as text that can be compared.
  #question() {
    const { version, model, strategy } = this.#live;
    return JSON.stringify([this.#fields.state, chosenModel, version, model, strategy]);
  }

  // An answer shows only for as long as the form asks the question that it answered.
  #standingAnswer() {
    if (!latestAnswer) {
      return card(null, soft("The decision, its reasons and its points will show here."));
    }
    if (latestAnswer.question !== this.#question()) {
      return card(null, soft("This has changed since it was scored. Score it again."));
    }
    return answerCards(latestAnswer.reply, this.#legend);
  }

  #showAnswer() {
    fill(this.#result, this.#standingAnswer());
  }

  #noteChange(control) {
    if (control === this.#modelMenu) {
      chosenModel = control.value;
    } else if (control.name) {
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
    const firstFault = this.#fields.element.querySelector(".fault:not(:empty)");
    if (firstFault) {
      firstFault.scrollIntoView({ block: "center" });
    } else {
      reveal(this.#result);
    }
  }

  async #decide() {
    await this.#requireNoNewInputs();
    const question = this.#question();
    const path = `explain?${query({ trial: true, why: true, model: chosenModel })}`;
    const reply = await this.#fields.submit(this.#fields.names, (values) => post(path, values));
    latestAnswer = { question, reply };
    return this.#standingAnswer();
  }

  // A new field holds a typical value, which must not be scored before the user has seen it.
  async #requireNoNewInputs() {
    const seenNames = this.#fields.names;
    this.#follow(await get("schema"));
    const newNames = this.#fields.names.filter((name) => !seenNames.includes(name));
    if (newNames.length > 0) {
      throw new Error(
        "Another version has gone live, which also needs: " +
          `${newNames.map(this.#legend.label).join(", ")}. Fill them in, and score again.`,
      );
    }
  }
}

export async function scorePage({ liveSchema }) {
  return new ScoreForm(await liveSchema).page();
}
