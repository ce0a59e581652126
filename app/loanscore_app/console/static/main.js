// Signing in, and the choice of page. The address after # says all that a page shows.
import { authorization, get } from "./api.js";
import { decisionsPage, noticePage } from "./decisions.js";
import { alert, card, fill, h, onSubmit, show, soft } from "./dom.js";
import { filePage } from "./file.js";
import { monitoringPage } from "./monitoring.js";
import { referralsPage } from "./referrals.js";
import { scorePage } from "./score.js";
import { changeKey, keep, kept, key } from "./session.js";
import { strategyPage } from "./strategy.js";
import { versionsPage } from "./versions.js";

// Each page's title, the scopes of which it needs one, and its content. A key lands on its first.
const PAGES = {
  score: ["Score an application", ["score"], scorePage],
  file: ["Score a file", ["score"], filePage],
  referrals: ["Referrals", ["read", "review"], referralsPage],
  decisions: ["Look up a decision", ["read", "review"], decisionsPage],
  notice: ["Notice", ["read", "review"], noticePage],
  monitoring: ["Monitoring", ["read"], monitoringPage],
  strategy: ["Strategy", ["read"], strategyPage],
  versions: ["Versions", ["read"], versionsPage],
};
const main = document.querySelector("main");
const signOut = document.querySelector("#sign-out");
const links = document.querySelectorAll("nav a[href^='#']");
const NOT_VALID = "That key is not valid, or is so no longer.";
const NO_KEYS = "This service has no keys yet, so that is not one. Score and File need none until one is made.";
let routed = 0;

// The browser's history outlives a key, and its addresses name applicants. So each is marked with its session.
const session = kept("session") ?? String(Math.random());
keep("session", session);

const allows = (caller, scope) => caller.scopes.includes(scope) || caller.scopes.includes("admin");
const pagesOf = (caller) => Object.keys(PAGES).filter((name) => PAGES[name][1].some((scope) => allows(caller, scope)));
const address = () => location.hash.match(/^#([^/]*)\/?(.*)/)?.slice(1) ?? [];

// Why the key that this caller sent cannot be used here, if it cannot.
function faultOfKey(caller) {
  if (!caller.scopes.length) return NOT_VALID;
  if (caller.name === "localhost") return NO_KEYS; // It was let in for being on the service's own machine.
  return pagesOf(caller).length ? null : "That key is only for metrics, and opens no page here.";
}

function display(title, name, work) {
  for (const link of links) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  document.title = `${title} · loanscore`;
  const place = h("div");
  fill(main, h("h1", {}, title), place);
  return show(place, work);
}

async function signIn(notice) {
  const input = h("input", { type: "password", required: true, autocomplete: "off", pattern: "\\s*[!-~]+\\s*" });
  const problem = h("div", {}, notice && alert(new Error(notice)));
  const submit = onSubmit(async () => {
    const typed = input.value.trim();
    const caller = await get("static/access.json", authorization(typed)).catch((error) => error);
    const fault = caller instanceof Error ? caller.message : faultOfKey(caller);
    if (fault) {
      input.value = "";
      return fill(problem, alert(new Error(fault)));
    }
    const [name] = address();
    if (!pagesOf(caller).includes(name)) history.replaceState(null, "", location.pathname);
    changeKey(typed);
  });
  const form = h("form", { class: "row", onsubmit: submit }, h("label", {}, "API key", input), h("button", {}, "Sign in"));
  const advice = soft("An administrator makes one with: loanscore keys create NAME --scope score --scope read --scope review");
  await display("Sign in", null, () => card(null, problem, form, advice));
  input.focus();
}

async function route() {
  const turn = ++routed;
  if (history.state && history.state.session !== session) history.replaceState(null, "", location.pathname);
  const caller = await get("static/access.json").catch((error) => error);
  if (turn !== routed) return;
  if (caller instanceof Error) return display("Not available", null, () => alert(caller));
  if (key && faultOfKey(caller)) return changeKey(null, faultOfKey(caller));
  const notice = kept("notice");
  keep("notice", null);
  if (notice || !caller.scopes.length) return signIn(notice);
  const open = pagesOf(caller);
  signOut.hidden = !key;
  // With no key, the other links lead to the form for one.
  for (const link of links) link.hidden = Boolean(key) && !open.includes(link.hash.slice(1));

  let [name, argument] = address();
  if (!open.includes(name)) {
    if (Object.hasOwn(PAGES, name)) {
      const needs = `This page needs a key with the scope “${PAGES[name][1][0]}”.`;
      return key ? display(PAGES[name][0], name, () => alert(new Error(needs))) : signIn(needs);
    }
    [name, argument] = [open[0], ""];
    history.replaceState(null, "", `#${name}`);
  }
  history.replaceState({ session }, "");
  const [title, , page] = PAGES[name];
  const live = get("schema");
  const may = (scope) => allows(caller, scope);
  live.then(({ simulated }) => (document.querySelector("#simulated").hidden = !simulated)).catch(() => {});
  await display(title, name, () => page({ live, may, argument: decodeURIComponent(argument) }));
}

signOut.addEventListener("click", () => changeKey(null));
addEventListener("keyrefused", () => changeKey(null, NOT_VALID));
for (const link of links) link.addEventListener("click", () => link.hash === location.hash && route());
addEventListener("hashchange", () => {
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  route();
});
route();
