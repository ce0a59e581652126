// The strategy that is answering, and what it does to the log's latest applications.
import { get } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { count, exactPercent, ifGiven } from "../parts/formats.js";
import { table } from "../parts/tables.js";
import { later } from "../parts/waiting.js";
import { addressOf, badge, card, headingRow, soft, tiles } from "../parts/widgets.js";
import { backtestSections } from "./backtest.js";
import { differencesTable } from "./differences.js";

const UNPROCESSABLE = 422;

function formula(text) {
  return h("code", { class: "prose" }, text);
}

function rulesSection(rules) {
  const rows = rules.map((rule) => [
    rule.code,
    [badge(rule.then), rule.final && badge("trial", "final")],
    formula(rule.when),
    h("span", { class: "prose" }, rule.text),
  ]);
  return [h("h3", {}, "Rules"), table(["Code", "Then", "When", "Reason"], rows, { texts: 4 })];
}

function gradesSection(grades, legend) {
  const rows = grades.map(({ name, limit, below = 1, rate }) => [
    name,
    typeof limit === "string" ? formula(limit) : legend.money(limit),
    below < 1 ? `below ${exactPercent(below)}` : "any higher",
    exactPercent(rate),
  ]);
  const headings = ["Grade", "Limit", "Probability", "Rate"];
  return [h("h3", {}, "Grades"), table(headings, rows, { texts: 2 })];
}

function offerLine({ least, step, terms }, legend) {
  const otherTerms = terms ? ` It may have a term of ${terms.join(" or ")} months.` : "";
  const text =
    "A decline is offered the largest amount that would be approved, " +
    `from ${legend.exactMoney(least)} in steps of ${legend.exactMoney(step)}.${otherTerms}`;
  return h("p", {}, text);
}

function strategyCard(strategy, { legend, caller }) {
  const mayEdit = caller.has("propose");
  const editLink = mayEdit && h("a", { class: "button", href: addressOf("edit") }, "Edit it");
  return card(
    null,
    headingRow(`The live strategy, ${strategy.id}`, editLink),
    tiles({
      "Decline from": ifGiven(strategy.cutoff, exactPercent),
      "Least score": ifGiven(strategy.cutoff_score, count),
      "Refer from": ifGiven(strategy.review_from, exactPercent),
      "Loss given default": ifGiven(strategy.loss_given_default, exactPercent),
      "Funding, a year": ifGiven(strategy.economics?.funding_rate, exactPercent),
      "Cost of a loan": ifGiven(strategy.economics?.cost, legend.exactMoney),
      "Offers accepted": ifGiven(strategy.economics?.take_up, exactPercent),
    }),
    strategy.rules && rulesSection(strategy.rules),
    strategy.grades && gradesSection(strategy.grades, legend),
    strategy.offer && offerLine(strategy.offer, legend),
    !mayEdit && soft("Editing it needs a key with the scope “propose”."),
  );
}

async function backtestCard(legend) {
  const backtest = await get("strategy/backtest").catch((error) => {
    if (error.status !== UNPROCESSABLE) throw error;
  });
  // The log has no application yet.
  if (!backtest) return null;
  const otherName = backtest.differences.length > 0 ? "Shadow" : null;
  return [
    otherName &&
      card(
        "The shadow",
        soft("It scores each application too, but decides none. It differs in these settings."),
        differencesTable(backtest.differences, { otherName, legend }),
      ),
    card("Back-test", backtestSections(backtest, { otherName, legend })),
  ];
}

export async function strategyPage({ liveLegend, caller }) {
  const [strategy, legend] = await Promise.all([get("strategy"), liveLegend]);
  const mayBacktest = caller.has("read") || caller.has("propose");
  return [
    strategyCard(strategy, { legend, caller }),
    mayBacktest && later(() => backtestCard(legend), "Back-testing it on the log…"),
  ];
}
