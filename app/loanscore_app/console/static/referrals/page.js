// The queue of referrals, oldest first, and the latest rulings.
import { query } from "../parts/api.js";
import { h, onSubmit } from "../parts/dom.js";
import { count, counted, NO_FIGURE, percent, time, waitedFor } from "../parts/formats.js";
import { Legend } from "../parts/legend.js";
import { table } from "../parts/tables.js";
import { later } from "../parts/waiting.js";
import { addressOf, badge, bullets, card, link, menu, soft, tiles } from "../parts/widgets.js";
import {
  addressOfCase,
  queueCounts,
  readArgument,
  referralsAfter,
  rulingsBefore,
} from "./queue.js";

const REFERRALS_ON_A_PAGE = 50;

function pageLink(parts, text) {
  return link("referrals", String(query(parts)), text);
}

function caseLink(decision, filter, caller) {
  const href = addressOfCase(decision, filter, caller);
  return h("a", { href, class: "may-break" }, String(decision.id ?? "(no id)"));
}

// Each column has a `heading` and a function that gives a `cell`. One may be false, and is left out.
function tableOf(items, allColumns) {
  const columns = allColumns.filter(Boolean);
  const headings = columns.map((column) => column.heading);
  const rows = items.map((item) => columns.map((column) => column.cell(item)));
  return table(headings, rows, { texts: columns.filter((column) => !column.isFigure).length });
}

function productColumn(caller) {
  return caller.products.length > 1 && { heading: "Product", cell: (item) => item.product };
}

function amountOf({ amount, currency }) {
  return amount == null ? NO_FIGURE : new Legend({ currency }).sentMoney(amount);
}

function referralsTable(referrals, filter, caller) {
  const hasAmounts = referrals.some((referral) => referral.amount != null);
  const causes = ({ why }) => why.map((cause) => cause.text);
  const waited = ({ decided_at: at }) => h("time", { title: time(at) }, waitedFor(at));
  return tableOf(referrals, [
    { heading: "Application", cell: (referral) => caseLink(referral, filter, caller) },
    productColumn(caller),
    { heading: "Why", cell: (referral) => bullets({ class: "plain prose" }, causes(referral)) },
    hasAmounts && { heading: "Amount", cell: amountOf, isFigure: true },
    { heading: "Probability", cell: (referral) => percent(referral.probability), isFigure: true },
    { heading: "Waiting", cell: waited, isFigure: true },
  ]);
}

// `counts` has a number for each choice. The one that is chosen stays on offer, even with none left.
function filterMenu(name, label, { counts, chosen, textOf = String }) {
  const allCounts = chosen ? { ...counts, [chosen]: counts[chosen] ?? 0 } : counts;
  const options = Object.entries(allCounts).map(([value, number]) => [
    value,
    `${textOf(value)} (${count(number)})`,
  ]);
  return h("label", {}, label, menu([["", "Any"], ...options], { name, chosen }));
}

function filterForm(counts, filter, caller) {
  const orMore = (days) => `${counted(Number(days), "day")} or more`;
  const form = h(
    "form",
    { class: "row", onsubmit: onSubmit(apply) },
    caller.products.length > 1 &&
      filterMenu("product", "Product", { counts: counts.by_product, chosen: filter.product }),
    filterMenu("topic", "Why", { counts: counts.by_topic, chosen: filter.topic }),
    filterMenu("days", "Waiting", { counts: counts.by_days, chosen: filter.days, textOf: orMore }),
    h("button", { class: "plain" }, "Filter"),
  );

  function apply() {
    location.hash = addressOf("referrals", String(query(Object.fromEntries(new FormData(form)))));
  }

  return form;
}

async function countsAndFilters(filter, caller) {
  const ofAll = await queueCounts();
  if (ofAll.waiting === 0) return null;
  const ofChosen = filter.product ? await queueCounts(filter.product) : ofAll;
  const counts = { ...ofChosen, by_product: ofAll.by_product };
  const atLeast = counts.is_whole ? "" : "over ";
  const figures = tiles({
    Waiting: atLeast + count(counts.waiting),
    "For a day or more": count(counts.by_days[1]),
    "For a week or more": count(counts.by_days[7]),
    "The longest wait": counts.oldest && waitedFor(counts.oldest),
  });
  const note = !counts.is_whole && soft("The queue is so long that only its start was counted.");
  return [figures, note, filterForm(counts, filter, caller)];
}

async function waitingList({ filter, after }, caller) {
  const { referrals, next } = await referralsAfter(after, filter, REFERRALS_ON_A_PAGE);
  const isNarrowed = after || Object.values(filter).some(Boolean);
  return [
    later(() => countsAndFilters(filter, caller), "Counting…"),
    referrals.length > 0
      ? referralsTable(referrals, filter, caller)
      : soft(isNarrowed ? "No such referral is waiting." : "No referral is waiting."),
    h(
      "p",
      { class: "row" },
      after && pageLink(filter, "The oldest"),
      next && pageLink({ ...filter, after: next }, "Later ones"),
    ),
  ];
}

async function rulingsList({ before }, caller) {
  const { rulings, next } = await rulingsBefore(before);
  if (rulings.length === 0) return soft("Nobody has ruled yet.");
  const rulingOf = ({ decision, review }) => [
    badge(review.decision),
    decision !== "refer" && badge("trial", "override"),
  ];
  return [
    tableOf(rulings, [
      { heading: "Application", cell: (ruled) => caseLink(ruled, {}, caller) },
      productColumn(caller),
      { heading: "Ruling", cell: rulingOf },
      { heading: "By", cell: ({ review }) => review.by },
      { heading: "When", cell: ({ review }) => h("time", {}, time(review.at)) },
      { heading: "Why", cell: ({ review }) => h("span", { class: "prose" }, review.why) },
    ]),
    next && h("p", {}, pageLink({ list: "ruled", before: next }, "Earlier ones")),
  ];
}

// The argument is a query. It has a filter and `after`, or else `list=ruled` and `before`.
export async function referralsPage({ argument, caller }) {
  const wanted = readArgument(argument);
  const showsRulings = wanted.list === "ruled";
  const waitingTab = pageLink({}, "Waiting");
  const ruledTab = pageLink({ list: "ruled" }, "Ruled on");
  (showsRulings ? ruledTab : waitingTab).ariaCurrent = "true";
  const list = await (showsRulings ? rulingsList : waitingList)(wanted, caller);
  return card(null, h("p", { class: "row tabs" }, waitingTab, ruledTab), list);
}
