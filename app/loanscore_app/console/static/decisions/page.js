// Find a logged decision by its own id, or by its application's.
import { get, query } from "../parts/api.js";
import { h, onSubmit } from "../parts/dom.js";
import { time } from "../parts/formats.js";
import { addressOfProduct } from "../parts/products.js";
import { table } from "../parts/tables.js";
import { later, show } from "../parts/waiting.js";
import { addressOf, badge, card, link, soft } from "../parts/widgets.js";
import { caseOf } from "./case.js";

const DECISION_ID = /^[0-9a-f]{30}-\d+$/;
const AN_ID_IN_THE_DEMO = "SIM1-000007";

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

function nothingFound(id, { product, products }) {
  const others = products.filter((name) => name !== product);
  if (others.length === 0) return card(null, soft(`The log holds no decision under “${id}”.`));
  const linkTo = (name) =>
    h("a", { href: addressOfProduct(name) + addressOf("decisions", id) }, name);
  return card(
    null,
    soft(`The product ${product} has no decision under “${id}”.`),
    h("p", { class: "row" }, "Look in:", others.map(linkTo)),
  );
}

// `id` is tried as a decision's first, and then as an application's.
async function lookUp(id, context) {
  const found = DECISION_ID.test(id)
    ? [{ decision_id: id }]
    : await get(`decisions?${query({ id })}`);
  if (found.length > 1) return decisionList(found);
  if (found.length === 0) return nothingFound(id, context.caller);
  const logged = await get(`decisions/${found[0].decision_id}`);
  return caseOf(logged, context, { addressOfRescoring: (newId) => addressOf("decisions", newId) });
}

export function decisionsPage(context) {
  const id = context.argument;
  const input = h("input", { required: true, maxlength: 200, pattern: ".*\\S.*", value: id });
  // The page works without the schema, which only says whether this is the demo.
  context.liveSchema
    .then(({ simulated }) => {
      if (simulated) input.placeholder = AN_ID_IN_THE_DEMO;
    })
    .catch(() => {});

  const findDecisions = () => lookUp(id, context);
  const result = h("div", { id: "result" }, id ? later(findDecisions) : null);

  function search() {
    const typedId = input.value.trim();
    if (typedId === id) {
      show(result, findDecisions);
    } else {
      location.hash = addressOf("decisions", typedId);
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
