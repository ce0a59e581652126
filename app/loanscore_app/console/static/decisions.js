// Find a logged decision by its own id, or by its application's.
import { get, query } from "./api.js";
import { explained } from "./answer.js";
import { badge, card, h, later, link, onSubmit, show, shown, soft, table, time } from "./dom.js";
import { paper } from "./paper.js";
import { ruling } from "./ruling.js";

// What was logged always shows. The rest needs its version's files, which may be gone.
async function withPoints(logged) {
  const reasons = logged.reasons ? "As they were issued." : "None were issued. These are worked out now, in today's wording.";
  if (logged.contributions) return explained(logged, { reasons });
  try {
    return explained(await get(`decisions/${logged.decision_id}/explanation`), { reasons, points: "Worked out now, by the version that decided." });
  } catch (error) {
    return explained(logged, { reasons, points: `This is what was logged. Its points cannot be worked out. ${error.message}` });
  }
}

async function one(logged, may) {
  const inputs = Object.entries(logged.inputs).map(([name, value]) => [name, shown(value)]);
  const about = soft(`${logged.id == null ? "Decided" : `${logged.id}, decided`} at ${time(logged.decided_at)} for ${logged.caller}.`);
  const others = logged.id == null ? [] : await get(`decisions?${query({ id: logged.id })}`);
  const latest = others.find((other) => !other.trial);
  const superseded = !logged.trial && latest && latest.decision_id !== logged.decision_id &&
    h("p", { class: "warnings", role: "status" }, "This id has a later decision: ", link("decisions", latest.decision_id, `${(latest.review ?? latest).decision}, at ${time(latest.decided_at)}`), ".");
  const sent = card("As it was sent", about, table(["Input", "Value"], inputs, 2));
  const decided = await withPoints(logged);
  const headline = ({ decision }) => decided.querySelector(".verdict").append(badge(decision, `${logged.decision === "refer" ? "Ruled" : "Overridden"}: ${decision}`));
  return [superseded, h("div", { class: "split" }, decided, h("div", {}, !logged.trial && ruling(logged, may("review"), headline), sent))];
}

async function find(id, may) {
  const found = await get(`decisions?${query({ id })}`);
  if (found.length === 1) return one(found[0], may);
  if (!found.length) return /^[0-9a-f]{30}-\d+$/.test(id) ? one(await get(`decisions/${id}`), may) : card(null, soft(`The log holds no decision under “${id}”.`));
  const row = (d) => [link("decisions", d.decision_id, time(d.decided_at)), [badge(d.decision), d.trial && badge("trial")], d.review && badge(d.review.decision), d.version, String(d.score)];
  return card(`${found.length} decisions`, table(["When", "Decision", "Ruling", "Version", "Score"], found.map(row), 4));
}

export function decisionsPage({ live, may, argument: id }) {
  const input = h("input", { required: true, maxlength: 200, pattern: ".*\\S.*", value: id });
  live.then(({ simulated }) => simulated && (input.placeholder = "SIM1-000007")).catch(() => {});
  const result = h("div", { id: "result" }, id ? later(() => find(id, may)) : null);
  const submit = onSubmit(() => {
    if (input.value.trim() === id) show(result, () => find(id, may));
    else location.hash = `#decisions/${encodeURIComponent(input.value.trim())}`;
  });
  const form = h("form", { class: "row unprinted", onsubmit: submit }, h("label", { class: "wide" }, "Application id or decision id", input), h("button", {}, "Look up"));
  return [card(null, form), result];
}

export const noticePage = ({ argument: id }) => paper(`decisions/${encodeURIComponent(id)}/notice`, `notice-${id}.html`, link("decisions", id, "The decision"));
