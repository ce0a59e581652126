// Find a logged decision by its own id, or by its application's.
import { answerCard } from "./answer.js";
import { get, query } from "./api.js";
import { h, onSubmit } from "./dom.js";
import { count, inputValue, roundedValue, time } from "./formats.js";
import { rulingCard } from "./ruling.js";
import { later, show } from "./waiting.js";
import { badge, card, link, soft, table } from "./widgets.js";

const DECISION_ID = /^[0-9a-f]{30}-\d+$/;
const AN_ID_IN_THE_DEMO = "SIM1-000007";
const MOST_RECORDS_SHOWN = 200;

function decisionsOfApplication(id) {
  return get(`decisions?${query({ id })}`);
}

// What was logged always shows. The points need its version's files, which may be gone.
// Gives the answer's card, and its `contributions` if there are any.
async function answerWithPoints(logged) {
  const reasonsNote = logged.reasons
    ? "As they were issued."
    : "None were issued. These are worked out now, in today's wording.";
  const shown = (answer, pointsNote) => ({
    answer: answerCard(answer, { reasonsNote, pointsNote }),
    contributions: answer.contributions ?? [],
  });
  if (logged.contributions) return shown(logged);
  try {
    const explained = await get(`decisions/${logged.decision_id}/explanation`);
    const pointsNote = "Worked out now, by the version that decided.";
    return shown(explained, pointsNote);
  } catch (error) {
    const pointsNote = `This is what was logged. Its points cannot be worked out. ${error.message}`;
    return shown(logged, pointsNote);
  }
}

function inputsCard(logged) {
  const subject = logged.id == null ? "Decided" : `${logged.id}, decided`;
  const rows = Object.entries(logged.inputs).map(([name, value]) => [name, inputValue(value)]);
  return card(
    "As it was sent",
    soft(`${subject} at ${time(logged.decided_at)} for ${logged.caller}.`),
    table(["Input", "Value"], rows, { texts: 2 }),
  );
}

// An input that has points, and that was not sent, is a derived one.
function derivedCard(logged, contributions) {
  const derived = contributions.filter(({ feature }) => !Object.hasOwn(logged.inputs, feature));
  const rows = derived.map(({ feature, value }) => [feature, roundedValue(value)]);
  return rows.length > 0 && card("Worked out from it", table(["Input", "Value"], rows));
}

function listCard(name, records) {
  const shown = records.slice(-MOST_RECORDS_SHOWN);
  const fields = [...new Set(shown.flatMap((record) => Object.keys(record ?? {})))];
  const rows = shown.map((record) => fields.map((field) => inputValue(record?.[field])));
  const isCut = shown.length < records.length;
  return (
    fields.length > 0 &&
    card(
      name,
      isCut && soft(`These are the last ${shown.length} of the ${count(records.length)} sent.`),
      h("div", { class: "records" }, table(fields, rows, { texts: fields.length })),
    )
  );
}

function listCards({ inputs }) {
  const holdsRecords = (value) => Array.isArray(value) && typeof value[0] === "object";
  const lists = Object.entries(inputs).filter(([, value]) => holdsRecords(value));
  return lists.map(([name, records]) => listCard(name, records));
}

// Gives a warning if the same application has had a real decision since this one.
async function laterDecisionWarning(logged) {
  if (logged.id == null) return null;
  const newestFirst = await decisionsOfApplication(logged.id);
  const latest = newestFirst.find((other) => !other.trial);
  if (logged.trial || !latest || latest.decision_id === logged.decision_id) return null;

  const standing = latest.review?.decision ?? latest.decision;
  return h(
    "p",
    { class: "warnings", role: "status" },
    "This id has a later decision: ",
    link("decisions", latest.decision_id, `${standing}, at ${time(latest.decided_at)}`),
    ".",
  );
}

function historyCard(history = []) {
  const whatPeopleDid = ({ review, withdrawal }) => [
    review && [badge(review.decision), ` by ${review.by}: ${review.why} `],
    withdrawal && "Withdrawn.",
  ];
  const rows = history.map((earlier) => [
    link("decisions", earlier.decision_id, time(earlier.decided_at)),
    [badge(earlier.decision), " ", (earlier.rules ?? []).join(", ")],
    whatPeopleDid(earlier),
  ]);
  const headings = ["When", "Decision", "Ruling"];
  return rows.length > 0 && card("Its earlier decisions", table(headings, rows, { texts: 3 }));
}

async function oneDecision(logged, mayRule) {
  const warning = await laterDecisionWarning(logged);
  const { answer, contributions } = await answerWithPoints(logged);

  function addToVerdict(review) {
    const verb = logged.decision === "refer" ? "Ruled" : "Overridden";
    answer.querySelector(".verdict").append(badge(review.decision, `${verb}: ${review.decision}`));
  }

  const ruling = logged.trial ? null : rulingCard(logged, { mayRule, onRuled: addToVerdict });
  const inputs = [inputsCard(logged), derivedCard(logged, contributions)];
  const beside = h("div", {}, historyCard(logged.history), ruling, inputs);
  return [warning, h("div", { class: "split" }, answer, beside), listCards(logged)];
}

function decisionList(decisions) {
  const rows = decisions.map((logged) => [
    link("decisions", logged.decision_id, time(logged.decided_at)),
    [badge(logged.decision), logged.trial && badge("trial")],
    logged.review && badge(logged.review.decision),
    logged.version,
    String(logged.score),
  ]);
  const headings = ["When", "Decision", "Ruling", "Version", "Score"];
  return card(`${decisions.length} decisions`, table(headings, rows, { texts: 4 }));
}

// `id` is tried as an application's first, and then as a decision's.
async function lookUp(id, mayRule) {
  const found = await decisionsOfApplication(id);
  if (found.length > 1) return decisionList(found);
  if (found.length === 1) return oneDecision(found[0], mayRule);
  if (DECISION_ID.test(id)) return oneDecision(await get(`decisions/${id}`), mayRule);
  return card(null, soft(`The log holds no decision under “${id}”.`));
}

export function decisionsPage({ liveSchema, hasScope, argument: id }) {
  const input = h("input", { required: true, maxlength: 200, pattern: ".*\\S.*", value: id });
  // The page works without the schema, which only says whether this is the demo.
  liveSchema
    .then(({ simulated }) => {
      if (simulated) input.placeholder = AN_ID_IN_THE_DEMO;
    })
    .catch(() => {});

  const findDecisions = () => lookUp(id, hasScope("review"));
  const result = h("div", { id: "result" }, id ? later(findDecisions) : null);

  function search() {
    const typedId = input.value.trim();
    if (typedId === id) {
      show(result, findDecisions);
    } else {
      location.hash = `#decisions/${encodeURIComponent(typedId)}`;
    }
  }

  const form = h(
    "form",
    { class: "row unprinted", onsubmit: onSubmit(search) },
    h("label", { class: "wide" }, "Application id or decision id", input),
    h("button", {}, "Look up"),
  );
  return [card(null, form), result];
}
