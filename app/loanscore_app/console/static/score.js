// A form made from the live schema. Its answers are trials.
import { get, post, query } from "./api.js";
import { explained } from "./answer.js";
import { alert, card, fill, h, onSubmit, show, soft } from "./dom.js";

// What was typed and answered, so that it is still there after a look at another page.
const kept = { typed: new Map(), model: "", answer: null };

function field(name, property, typical, at) {
  const { examples: known = [], title = name, description: unit, format } = property;
  const value = kept.typed.get(name) ?? typical ?? "";
  const hint = format === "date" ? "year-month-day" : unit;
  const input = h("input", { name, value, autocomplete: "off", list: known.length > 0 && `known-${at}`, "aria-describedby": `fault-${at}` });
  const fault = h("span", { id: `fault-${at}`, class: "fault" });
  const choices = known.length > 0 && h("datalist", { id: `known-${at}` }, known.map((label) => h("option", { value: label })));
  return { name, input, fault, node: h("div", { class: known.some((label) => label.length > 14) && "roomy" }, h("label", {}, hint ? `${title} (${hint})` : title, input), fault, choices) };
}

export async function scorePage({ live: asked }) {
  const [grid, choice] = [h("div", { class: "fields" }), h("select")];
  const result = h("div", { id: "result", "aria-live": "polite" });
  let live, fields;

  function follow(now) {
    const { application: { required, properties, examples }, model, models } = now;
    if (JSON.stringify(now.application) !== JSON.stringify(live?.application)) {
      fields = required.map((name, at) => field(name, properties[name], examples[0][name], at));
      fill(grid, fields.map(({ node }) => node));
    }
    if (now.version !== live?.version || model !== live?.model) {
      const others = models.filter((name) => name !== model);
      if (!others.includes(kept.model)) kept.model = "";
      fill(choice, h("option", { value: "" }, `${model} (live)`), others.map((name) => h("option", { value: name }, name))).value = kept.model;
    }
    live = now;
  }

  const entered = () => Object.fromEntries(fields.map(({ name, input }) => [name, input.value.trim() || null]));
  const question = () => JSON.stringify([entered(), kept.model, live.version, live.model, live.strategy]);

  function standing() {
    if (kept.answer?.question === question()) return explained(kept.answer.reply);
    return card(null, soft(kept.answer ? "This has changed since it was scored. Score it again." : "The decision, its reasons and its points will show here."));
  }

  async function decide() {
    const shownNames = fields.map(({ name }) => name);
    follow(await get("schema"));
    const added = fields.filter(({ name }) => !shownNames.includes(name)).map(({ name }) => name);
    if (added.length) throw new Error(`Another version has gone live, which also needs: ${added.join(", ")}. Fill them in, and score again.`);
    const sent = question();
    mark([]);
    try {
      kept.answer = { question: sent, reply: await post(`explain?${query({ trial: true, model: kept.model })}`, entered()) };
    } catch (error) {
      const first = mark(error.faults ?? []);
      first?.input.focus();
      return alert(first ? new Error("It was not scored. Mend the marked fields.") : error);
    }
    return standing();
  }

  function mark(faults) {
    for (const { name, input, fault } of fields) {
      const found = faults.find(({ field: named }) => named === name);
      input.ariaInvalid = found ? "true" : null;
      fill(fault, found?.detail.replace("; write it so", ". Type the one that you mean.").replace(/; send (.*?),? or null.*/, ". Type $1, or leave it empty."));
    }
    return fields.find(({ input }) => input.ariaInvalid);
  }

  function changed({ target }) {
    if (target === choice) kept.model = choice.value;
    else kept.typed.set(target.name, target.value);
    fill(result, standing());
  }

  // The list of models is brought up to date as the caller reaches for it.
  async function refresh() {
    const before = question();
    follow(await get("schema").catch(() => live));
    if (question() !== before) fill(result, standing());
  }

  const submit = onSubmit(async () => {
    await show(result, decide);
    if (result.querySelector(".verdict")) result.scrollIntoView({ block: "nearest" });
  });
  follow(await asked);
  fill(result, standing());
  const models = h("label", { onfocusin: refresh, onpointerenter: refresh }, "Model", choice);
  const form = h("form", { onsubmit: submit, oninput: changed, onchange: (event) => event.target === choice && changed(event) }, grid, h("div", { class: "row actions" }, models, h("button", {}, "Score as a trial")));
  const about = soft("These are typical values. Empty a field to send a gap. A trial is logged, but stays out of the monitoring.");
  return h("div", { class: "split" }, card(null, about, form), result);
}
