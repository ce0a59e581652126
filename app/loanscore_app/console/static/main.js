// Signing in, and the choice of page. The address after # says all that a page shows.
import { authorization, get } from "./api.js";
import { decisionsPage } from "./decisions.js";
import { fill, h, onSubmit } from "./dom.js";
import { filePage } from "./file.js";
import { monitoringPage } from "./monitoring.js";
import { noticePage } from "./notice.js";
import { referralsPage } from "./referrals.js";
import { scorePage } from "./score.js";
import { changeKey, keep, kept, key } from "./session.js";
import { strategyPage } from "./strategy.js";
import { versionsPage } from "./versions.js";
import { show } from "./waiting.js";
import { card, errorMessage, soft } from "./widgets.js";

// A key needs any one of a page's `scopes`, and lands on the first page that it may open.
//
// A page's `content` is called with an object of three things:
//   liveSchema   a promise of the reply to /schema
//   hasScope     a function that says whether the user's key has a scope
//   argument     what follows the page's name in the address
const PAGES = {
  score: { title: "Score an application", scopes: ["score"], content: scorePage },
  file: { title: "Score a file", scopes: ["score"], content: filePage },
  referrals: { title: "Referrals", scopes: ["read", "review"], content: referralsPage },
  decisions: { title: "Look up a decision", scopes: ["read", "review"], content: decisionsPage },
  notice: { title: "Notice", scopes: ["read", "review"], content: noticePage },
  monitoring: { title: "Monitoring", scopes: ["read"], content: monitoringPage },
  strategy: { title: "Strategy", scopes: ["read"], content: strategyPage },
  versions: { title: "Versions", scopes: ["read"], content: versionsPage },
};
const NOT_VALID = "That key is not valid, or is so no longer.";
const NO_KEYS =
  "This service has no keys yet, so that is not one. Score and File need none until one is made.";
const ONLY_FOR_METRICS = "That key is only for metrics, and opens no page here.";
const HOW_TO_GET_A_KEY =
  "An administrator makes one with: " +
  "loanscore keys create NAME --scope score --scope read --scope review";

const main = document.querySelector("main");
const signOutButton = document.querySelector("#sign-out");
const demoBanner = document.querySelector("#simulated");
const pageLinks = document.querySelectorAll("nav a[href^='#']");

// The browser's history outlives a key, and its addresses name applicants. So each of its entries
// is marked with its session, and those of another session are not opened.
const session = kept("session") ?? String(Math.random());
keep("session", session);

let latestRouting = 0;

function hasScope(caller, scope) {
  return caller.scopes.includes(scope) || caller.scopes.includes("admin");
}

function pagesOpenTo(caller) {
  const isOpen = (name) => PAGES[name].scopes.some((scope) => hasScope(caller, scope));
  return Object.keys(PAGES).filter(isOpen);
}

// Reads an address of the form #name/argument.
function address() {
  const [name, ...rest] = location.hash.slice("#".length).split("/");
  return { name, argument: rest.join("/") };
}

function clearAddress() {
  history.replaceState(null, "", location.pathname);
}

// Gives the `name` and the `scopes` of the holder of a key, or an Error if the service did not say.
function identify(secret) {
  return get("static/access.json", authorization(secret)).catch((error) => error);
}

// Says why the key that this caller sent cannot be used here. Gives null if it can.
function faultOfKey(caller) {
  if (caller.products) {
    const addresses = caller.products.map((name) => new URL(`products/${name}/`, location).href);
    return `That key is not for this product. Sign in at ${addresses.join(" or ")}`;
  }
  if (caller.scopes.length === 0) return NOT_VALID;
  // This caller was let in for being on the service's own machine, and not for its key.
  if (caller.name === "localhost") return NO_KEYS;
  if (pagesOpenTo(caller).length === 0) return ONLY_FOR_METRICS;
  return null;
}

// Shows a page. `name` says which of the links to mark as the current one.
function display({ title, name = null }, content) {
  for (const link of pageLinks) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  document.title = `${title} · loanscore`;
  const place = h("div");
  fill(main, h("h1", {}, title), place);
  return show(place, content);
}

async function showSignIn(notice) {
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    pattern: "\\s*[!-~]+\\s*",
  });
  const problem = h("div", {}, notice && errorMessage(notice));

  async function signIn() {
    const typedKey = input.value.trim();
    const caller = await identify(typedKey);
    const fault = caller instanceof Error ? caller.message : faultOfKey(caller);
    if (fault) {
      input.value = "";
      fill(problem, errorMessage(fault));
      return;
    }
    if (!pagesOpenTo(caller).includes(address().name)) clearAddress();
    changeKey(typedKey);
  }

  const form = h(
    "form",
    { class: "row", onsubmit: onSubmit(signIn) },
    h("label", {}, "API key", input),
    h("button", {}, "Sign in"),
  );
  await display({ title: "Sign in" }, () => card(null, problem, form, soft(HOW_TO_GET_A_KEY)));
  input.focus();
}

function showLinks(openPages) {
  signOutButton.hidden = !key;
  // With no key, every link shows. Those of the closed pages lead to the form for a key.
  for (const link of pageLinks) {
    const isOpen = openPages.includes(link.hash.slice("#".length));
    link.hidden = Boolean(key) && !isOpen;
  }
}

function showClosedPage(name) {
  const { title, scopes } = PAGES[name];
  const needs = `This page needs a key with the scope “${scopes[0]}”.`;
  if (!key) return showSignIn(needs);
  return display({ title, name }, () => errorMessage(needs));
}

function showPage(name, encodedArgument, caller) {
  history.replaceState({ session }, "");
  const liveSchema = get("schema");
  // If this call fails, the pages that need the schema say so.
  liveSchema
    .then(({ simulated }) => {
      demoBanner.hidden = !simulated;
    })
    .catch(() => {});

  const { title, content } = PAGES[name];
  return display({ title, name }, () =>
    content({
      liveSchema,
      hasScope: (scope) => hasScope(caller, scope),
      argument: decodeURIComponent(encodedArgument),
    }),
  );
}

// Shows whatever the address and the user's key call for.
async function route() {
  latestRouting += 1;
  const thisRouting = latestRouting;
  if (history.state && history.state.session !== session) clearAddress();

  const caller = await identify(key);
  // The user may have gone on to another page meanwhile.
  if (thisRouting !== latestRouting) return;
  if (caller instanceof Error) {
    return display({ title: "Not available" }, () => errorMessage(caller.message));
  }
  if (key && faultOfKey(caller)) return changeKey(null, faultOfKey(caller));

  const notice = kept("notice");
  keep("notice", null);
  if (notice || caller.scopes.length === 0) return showSignIn(notice);

  const openPages = pagesOpenTo(caller);
  showLinks(openPages);
  const { name, argument } = address();
  if (openPages.includes(name)) return showPage(name, argument, caller);
  if (Object.hasOwn(PAGES, name)) return showClosedPage(name);

  const [firstPage] = openPages;
  history.replaceState(null, "", `#${firstPage}`);
  return showPage(firstPage, "", caller);
}

signOutButton.addEventListener("click", () => changeKey(null));
addEventListener("keyrefused", () => changeKey(null, NOT_VALID));
addEventListener("hashchange", () => {
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  route();
});
// A link to the page that is showing changes no address, and yet it should refresh that page.
for (const link of pageLinks) {
  link.addEventListener("click", () => {
    if (link.hash === location.hash) route();
  });
}
route();
