// Find a logged decision by its own id, or by its application's.
import { get } from "./api.js";
import { explained } from "./answer.js";
import { badge, card, h, onSubmit, show, shown, soft, table, time } from "./dom.js";

async function one(id) {
  const logged = await get(`decisions/${id}`);
  const inputs = Object.entries(logged.inputs).map(([name, value]) => [name, shown(value)]);
  const about = soft(`${logged.id == null ? "Decided" : `${logged.id}, decided`} at ${time(logged.decided_at)} for ${logged.caller}.`);
  return h("div", { class: "split" }, card("As it was sent", about, table(["Input", "Value"], inputs, 2)), explained(await get(`decisions/${id}/explanation`)));
}

async function find(id) {
  const found = await get(`decisions?id=${encodeURIComponent(id)}`);
  if (found.length === 1) return one(found[0].decision_id);
  if (!found.length) return /^[0-9a-f]{30}-\d+$/.test(id) ? one(id) : card(null, soft(`The log holds no decision under “${id}”.`));
  const row = (d) => [h("a", { href: `#decisions/${d.decision_id}` }, time(d.decided_at)), [badge(d.decision), d.trial && badge("trial")], d.version, String(d.score)];
  return card(`${found.length} decisions`, table(["When", "Decision", "Version", "Score"], found.map(row), 3));
}

export function decisionsPage(live, id) {
  const input = h("input", { required: true, maxlength: 200, value: id ?? "", placeholder: live.simulated && "SIM1-000007" });
  const result = h("div", { id: "result", "aria-live": "polite" });
  const submit = onSubmit(() => show(result, () => find(input.value.trim())));
  if (id) show(result, () => find(id));
  const form = h("form", { class: "row", onsubmit: submit }, h("label", { class: "wide" }, "Application id or decision id", input), h("button", {}, "Look up"));
  return [card(null, form), result];
}
