// The queue of referrals, oldest first, and those that have been ruled on.
import { cautions, IN_REVIEW_BAND, isInReviewBand } from "./answer.js";
import { call, get, query } from "./api.js";
import { h } from "./dom.js";
import { percent, time } from "./formats.js";
import { badge, card, link, soft, table } from "./widgets.js";

const REFERRALS_ON_A_PAGE = 50;

// Gives the `referrals` that follow a decision, and the one that the next page follows, if any.
async function fetchPage({ reviewed, after }) {
  const wanted = query({ decision: "refer", reviewed, limit: REFERRALS_ON_A_PAGE, after });
  const reply = await call(`decisions?${wanted}`);
  const nextPageAfter = reply.headers.get("Link")?.match(/after=([\w-]+)/)[1];
  return { referrals: await reply.json(), nextPageAfter };
}

function whyReferred(referral, liveStrategy) {
  if (isInReviewBand(referral)) return IN_REVIEW_BAND;
  // A referral seldom has reasons. If the live strategy decided it, that has its rules' texts.
  const liveRules = referral.strategy === liveStrategy.id ? liveStrategy.rules : [];
  const reasons = referral.reasons ?? liveRules;
  const warnings = referral.warnings.filter((warning) => warning.refer);
  return cautions({ ...referral, reasons, warnings }).join(" ");
}

function rulingCell(review) {
  return [badge(review.decision), `${review.by}: ${review.why}`];
}

function referralsTable(referrals, { reviewed, liveStrategy }) {
  const rows = referrals.map((referral) => [
    link("decisions", referral.decision_id, String(referral.id ?? "(no id)")),
    time(referral.decided_at),
    reviewed ? rulingCell(referral.review) : whyReferred(referral, liveStrategy),
    percent(referral.probability),
  ]);
  const headings = ["Application", "Referred", reviewed ? "Ruling" : "Why", "Probability"];
  return table(headings, rows, { texts: 3 });
}

function emptyNote({ reviewed, hasOtherPages }) {
  if (hasOtherPages) return soft("There are none on this page.");
  return soft(reviewed ? "None has been ruled on." : "No referral is waiting.");
}

function tab(list, text, { isCurrent }) {
  return h("a", { href: `#referrals/${list}`, "aria-current": isCurrent && "true" }, text);
}

// The argument is `open` or `ruled`, and then the decision that this page of the list follows.
export async function referralsPage({ argument }) {
  const [list, after] = (argument || "open").split(" ");
  const reviewed = list === "ruled";
  const { referrals, nextPageAfter } = await fetchPage({ reviewed, after });
  const liveStrategy = await get("strategy").catch(() => ({}));

  const tabs = h(
    "p",
    { class: "row tabs" },
    tab("open", "Waiting", { isCurrent: !reviewed }),
    tab("ruled", "Ruled on", { isCurrent: reviewed }),
  );
  const content =
    referrals.length > 0
      ? referralsTable(referrals, { reviewed, liveStrategy })
      : emptyNote({ reviewed, hasOtherPages: Boolean(after || nextPageAfter) });
  const nextLink = nextPageAfter && link("referrals", `${list} ${nextPageAfter}`, "Later ones");
  return card(null, tabs, content, nextLink && h("p", {}, nextLink));
}
