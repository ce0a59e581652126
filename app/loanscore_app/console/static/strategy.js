// The strategy that is answering, and what it does to the log's latest applications.
import { get } from "./api.js";
import { badge, card, count, exactPercent, h, later, percent, soft, table, tiles } from "./dom.js";

const STEPS = {
  UNJUDGED: "The model cannot judge it",
  CUTOFF: "At or above the cutoff",
  OVER_LIMIT: "Over its grade's limit",
  UNDECIDED: "A gap leaves a rule undecided",
  REVIEW_BAND: "In the review band",
  RESTS_ON_A_GAP: "Its approval would rest on a gap",
};
const code = (text) => h("code", {}, text);

function written({ id, cutoff, cutoff_score: least, review_from: band, amount, loss_given_default: loss, rules, grades, offer }) {
  const figures = [["Decline from", cutoff, exactPercent], ["Least score", least, count], ["Refer from", band, exactPercent], ["Loss given default", loss, exactPercent]];
  const grade = ({ name, below = 1, rate, limit }) => [name, typeof limit === "string" ? code(limit) : count(limit), exactPercent(below), exactPercent(rate)];
  return card(
    `Strategy ${id}`,
    tiles(figures.filter(([, value]) => value != null).map(([name, value, format]) => [name, format(value)])),
    rules && [h("h3", {}, "Rules"), table(["Code", "Then", "When", "Reason"], rules.map((rule) => [rule.code, badge(rule.then), code(rule.when), rule.text]), 4)],
    grades && [h("h3", {}, "Grades"), table(["Grade", "Limit", "Probability below", "Rate"], grades.map(grade), 2)],
    offer && h("p", {}, `A decline is offered the largest smaller ${amount} that would be approved, from ${count(offer.least, 2)} in steps of ${count(offer.step, 2)}.`),
    soft("To change it: loanscore promote --strategy FILE"),
  );
}

const RATES = ["Applications", "Predicted to default", "Defaulted, where known"];
const rates = (part) => [count(part.count), percent(part.predicted_rate), part.outcomes ? `${percent(part.default_rate)} of ${count(part.outcomes)}` : "–"];

async function backtest() {
  const { rows, unreadable_rows: unreadable, live, proposed, swapped_in: gained, swapped_out: lost, notes } = await get("strategy/backtest");
  const shadowed = ["version", "model", "strategy"].some((key) => live[key] !== proposed[key]);
  const sides = shadowed ? [live, proposed] : [live];
  const lines = [
    ...Object.entries({ approve: "Approved", refer: "Referred", decline: "Declined" }).map(([key, name]) => [name, (side) => percent(side.shares[key])]),
    ...[1, 2].map((at) => [`Approvals: ${RATES[at].toLowerCase()}`, (side) => rates(side.approved)[at]]),
    ...Object.entries({ lent: "Lent", expected_loss: "Expected loss", expected_profit: "Expected profit" }).map(([key, name]) => [name, (side) => count(side[key])]),
  ];
  const step = (s) => [Object.hasOwn(STEPS, s.code) ? STEPS[s.code] : `Rule ${s.code}`, badge(s.then), count(s.first), count(s.alone), ...rates(s)];
  return [
    soft(notes.join(" "), unreadable > 0 && ` ${count(unreadable)} could not be read, and are left out.`),
    table([`Of ${count(rows)} applications`, "Live", "Shadow"].slice(0, 1 + sides.length), lines.map(([name, of]) => [name, ...sides.map(of)])),
    h("h3", {}, "What each step catches"),
    soft("“First” are those that no earlier step caught. “Alone” are those that no other step caught."),
    table(["Step", "Then", "First", "Alone", ...RATES], live.waterfall.map(step), 2),
    live.grades.length > 0 && [h("h3", {}, "Approvals by grade"), table(["Grade", ...RATES], live.grades.map((grade) => [grade.grade, ...rates(grade)]))],
    shadowed && [h("h3", {}, "If the shadow went live"), table(["Approvals", ...RATES], [["Gained", ...rates(gained)], ["Lost", ...rates(lost)]])],
  ];
}

export const strategyPage = async () => [written(await get("strategy")), card("Back-test", later(backtest, "Running it on the log…"))];
