// The queue of referrals, oldest first, and those that have been ruled on.
import { call, get, query } from "./api.js";
import { cautions, IN_BAND, inBand } from "./answer.js";
import { badge, card, h, link, percent, soft, table, time } from "./dom.js";

const PAGE = 50;

// The argument is `open` or `ruled`, and then the decision that this page of the list follows.
export async function referralsPage({ argument }) {
  const [kind, after] = (argument || "open").split(" ");
  const reviewed = kind === "ruled";
  const reply = await call(`decisions?${query({ decision: "refer", reviewed, limit: PAGE, after })}`);
  const found = await reply.json();
  const following = reply.headers.get("Link")?.match(/after=([\w-]+)/)[1];
  const live = await get("strategy").catch(() => ({}));
  const worded = (d) => d.reasons ?? (d.strategy === live.id ? live.rules : []);
  const why = (d) => (inBand(d) ? IN_BAND : cautions({ ...d, reasons: worded(d), warnings: d.warnings.filter(({ refer }) => refer) }).join(" "));
  const ruled = ({ review }) => [badge(review.decision), `${review.by}: ${review.why}`];
  const row = (d) => [link("decisions", d.decision_id, String(d.id ?? "(no id)")), time(d.decided_at), (reviewed ? ruled : why)(d), percent(d.probability)];
  const tab = (name, text) => h("a", { href: `#referrals/${name}`, "aria-current": reviewed === (name === "ruled") && "true" }, text);
  const none = `${after || following ? "There are none on this page" : reviewed ? "None has been ruled on" : "No referral is waiting"}.`;
  return card(
    null,
    h("p", { class: "row tabs" }, tab("open", "Waiting"), tab("ruled", "Ruled on")),
    found.length ? table(["Application", "Referred", reviewed ? "Ruling" : "Why", "Probability"], found.map(row), 3) : soft(none),
    following && h("p", {}, link("referrals", `${kind} ${following}`, "Later ones")),
  );
}
