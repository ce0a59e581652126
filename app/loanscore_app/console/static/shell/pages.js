// The console's pages, in the order of their links.
import { bookPage } from "../book/page.js";
import { decisionsPage } from "../decisions/page.js";
import { filePage } from "../file/page.js";
import { monitoringPage } from "../monitoring/page.js";
import { noticePage } from "../notice/page.js";
import { proposalsPage } from "../proposals/page.js";
import { referredCasePage } from "../referrals/case.js";
import { referralsPage } from "../referrals/page.js";
import { scorePage } from "../score/page.js";
import { editorPage } from "../strategy/editor.js";
import { strategyPage } from "../strategy/page.js";
import { versionsPage } from "../versions/page.js";

const UNDERWRITERS = ["read", "review"];

// A key needs any one of a page's `scopes`, and lands on the first page that it may open.
// A page has a `link` of its own, or else stands `under` another's. The link of a page that
// `mayBeEmpty` shows only once the service says that there is something on it.
//
// A page's `content` is called with an object of these:
//   liveSchema   a promise of the reply to /schema
//   liveLegend   a promise of the live version's Legend, which never fails
//   caller       the `name` of the user's key, its `products`, this `product`, and `has(scope)`
//   argument     what follows the page's name in the address
export const PAGES = {
  score: { link: "Score", title: "Score an application", scopes: ["score"], content: scorePage },
  file: { link: "File", title: "Score a file", scopes: ["score"], content: filePage },
  referrals: {
    link: "Referrals",
    title: "Referrals",
    scopes: UNDERWRITERS,
    content: referralsPage,
  },
  case: { under: "referrals", title: "Case", scopes: UNDERWRITERS, content: referredCasePage },
  decisions: {
    link: "Decisions",
    title: "Look up a decision",
    scopes: UNDERWRITERS,
    content: decisionsPage,
  },
  notice: { under: "decisions", title: "Notice", scopes: UNDERWRITERS, content: noticePage },
  monitoring: {
    link: "Monitoring",
    title: "Monitoring",
    scopes: ["read"],
    content: monitoringPage,
  },
  book: { link: "Book", title: "The book", scopes: ["read"], mayBeEmpty: true, content: bookPage },
  strategy: {
    link: "Strategy",
    title: "Strategy",
    scopes: ["read", "propose", "review", "approve"],
    content: strategyPage,
  },
  edit: { under: "strategy", title: "Edit the strategy", scopes: ["propose"], content: editorPage },
  proposals: {
    link: "Proposals",
    title: "Proposals",
    scopes: ["read", "propose", "approve"],
    mayBeEmpty: true,
    content: proposalsPage,
  },
  versions: { link: "Versions", title: "Versions", scopes: ["read"], content: versionsPage },
};

export function pagesOpenTo(caller) {
  return Object.keys(PAGES).filter((name) => PAGES[name].scopes.some(caller.has));
}

// Reads an address of the form #name/argument.
export function address() {
  const [name, ...rest] = location.hash.slice("#".length).split("/");
  return { name, argument: rest.join("/") };
}

export function clearAddress() {
  history.replaceState(null, "", location.pathname);
}
