// The loans that were made, how they are doing, and what is still to come of them.
import { get } from "../parts/api.js";
import { fill, h } from "../parts/dom.js";
import { count, counted, ifGiven, percent } from "../parts/formats.js";
import { card, soft, tiles } from "../parts/widgets.js";
import { arrearsCard } from "./arrears.js";
import { breakdownsCard, underwritersCard } from "./breakdowns.js";
import { forecastCard } from "./forecast.js";
import { tapeCard } from "./tape.js";
import { vintagesCard } from "./vintages.js";

const ALARMS_OF_THE_BOOK = ["early_arrears", "tape"];
const DAYS_IN_A_MONTH = 365 / 12;

function totalsCard({ book, alarms }, { legend, horizon }) {
  const ownAlarms = alarms.filter((alarm) => ALARMS_OF_THE_BOOK.includes(alarm.kind));
  const hasAmounts = book.loans_without_amount < book.loans;
  const unsized = hasAmounts && book.loans_without_amount;
  const judged = book.judged
    ? `The two rates are of the ${counted(book.judged, "loan")} that can be judged at ${horizon}.`
    : `No loan can be judged until it is ${horizon} old.`;
  return card(
    null,
    ownAlarms.map((alarm) => h("p", { class: "error" }, alarm.detail)),
    tiles({
      Loans: count(book.loans),
      Lent: hasAmounts ? legend.money(book.amount) : null,
      "Still open": count(book.open_loans),
      "Still owed": book.balance ? legend.money(book.balance) : null,
      Lost: book.loss ? legend.money(book.loss) : null,
      "Predicted to default": percent(book.predicted_rate),
      Defaulted: ifGiven(book.observed_rate, percent),
    }),
    soft(judged, unsized > 0 && ` No amount is known for ${counted(unsized, "loan")}.`),
  );
}

async function bookCards(legend) {
  const overview = await get("monitoring");
  const { book } = overview;
  if (!book) return null;
  const horizonMonths = Math.round(overview.outcomes.horizon_days / DAYS_IN_A_MONTH);
  const about = { legend, horizon: counted(horizonMonths, "month") };
  const hasATape = book.vintages.some((vintage) => vintage.age != null);
  return [
    totalsCard(overview, about),
    vintagesCard(book.vintages, about),
    arrearsCard(book.early_arrears),
    underwritersCard(overview.reviews_by_underwriter),
    breakdownsCard(book, about),
    hasATape && book.open_loans > 0 && forecastCard(legend),
  ];
}

export async function bookPage({ liveLegend, caller }) {
  const legend = await liveLegend;
  const cards = await bookCards(legend);
  const figures = h("div", {}, cards);
  const onLoaded = async () => fill(figures, await bookCards(legend));
  return [tapeCard({ caller, hasLoans: Boolean(cards), onLoaded }), figures];
}
