// How each underwriter's rulings have turned out, and the loans of each grade, origin and rule.
import { h } from "../parts/dom.js";
import { count, percent } from "../parts/formats.js";
import { figure, table } from "../parts/tables.js";
import { card, soft } from "../parts/widgets.js";
import { RESULT_HEADINGS, resultCells } from "./results.js";

// By the service's answer, and then by the ruling.
const RULINGS = {
  refer: { approve: "Approved a referral", decline: "Declined a referral" },
  decline: { approve: "Overrode a decline", decline: "Upheld a decline" },
  approve: { approve: "Changed an approval's terms", decline: "Overrode an approval" },
};
const ORIGINS = {
  approval: "Approved as asked",
  referral: "Approved by an underwriter",
  override: "Lent despite a decline",
  offer: "Took an offer",
};

export function underwritersCard(rulings) {
  if (rulings.length === 0) return null;
  const rows = rulings.map((kind) => [
    kind.by,
    h("span", { class: "prose" }, RULINGS[kind.was][kind.decision]),
    figure(kind.reviews, count),
    figure(kind.loans, count),
    figure(kind.predicted_rate, percent),
    figure(kind.observed_rate, percent),
  ]);
  const headings = ["Underwriter", "Ruling", "Rulings", "Loans judged", "Predicted", "Defaulted"];
  return card(
    "Overrides and rulings, by underwriter",
    soft("The two rates are of the loans that are old enough to judge."),
    table(headings, rows, { texts: 2, fileName: "underwriters.csv" }),
  );
}

export function breakdownsCard(book, { legend }) {
  function section(subject, parts, textOf = String) {
    const named = parts.filter((part) => part.name);
    if (named.length === 0) return null;
    const rows = named.map((part) => [textOf(part.name), ...resultCells(part, legend)]);
    const fileName = `loans-by-${subject.toLowerCase()}.csv`;
    return [
      h("h3", {}, `By ${subject.toLowerCase()}`),
      table([subject, ...RESULT_HEADINGS], rows, { fileName }),
    ];
  }

  return card(
    "Kinds of loan",
    section("Origin", book.by_origin, (name) => ORIGINS[name] ?? name),
    section("Grade", book.by_grade),
    section("Rule", book.by_rule),
  );
}
