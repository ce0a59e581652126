// Signing in, and the choice of page. The address after # says all that a page shows.
import { get, hasKey, setKey } from "./api.js";
import { decisionsPage, noticePage } from "./decisions.js";
import { alert, card, fill, h, onSubmit, show, soft } from "./dom.js";
import { filePage } from "./file.js";
import { monitoringPage } from "./monitoring.js";
import { referralsPage } from "./referrals.js";
import { scorePage } from "./score.js";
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
let routed = 0;

function display(title, name, work) {
  for (const link of links) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  document.title = `${title} · loanscore`;
  const place = h("div");
  fill(main, h("h1", {}, title), place);
  return show(place, work);
}

async function signIn(problem) {
  routed++;
  setKey(null);
  signOut.hidden = true;
  const input = h("input", { type: "password", required: true, autocomplete: "off", pattern: "\\s*[!-~]+\\s*" });
  const submit = onSubmit(() => {
    setKey(input.value.trim());
    route({ landing: true });
  });
  const form = h("form", { class: "row", onsubmit: submit }, h("label", {}, "API key", input), h("button", {}, "Sign in"));
  const advice = soft("An administrator makes one with: loanscore keys create NAME --scope score --scope read --scope review");
  await display("Sign in", null, () => card(null, problem && alert(new Error(problem)), form, advice));
  input.focus();
}

async function route({ landing } = {}) {
  const turn = ++routed;
  const caller = await get("static/access.json").catch((error) => error);
  if (turn !== routed) return;
  if (caller instanceof Error) return display("Not available", null, () => alert(caller));
  if (!caller.scopes.length) return signIn(hasKey() && "That key is not valid, or is so no longer.");
  const may = (scope) => caller.scopes.includes(scope) || caller.scopes.includes("admin");
  const open = Object.keys(PAGES).filter((name) => PAGES[name][1].some(may));
  if (!open.length) return signIn("That key is only for metrics, and opens no page here.");
  signOut.hidden = !hasKey();
  // With no key, the other links lead to the form for one.
  for (const link of links) link.hidden = hasKey() && !open.includes(link.hash.slice(1));

  let [, name, argument] = location.hash.match(/^#([^/]*)\/?(.*)/) ?? [];
  if (!open.includes(name)) {
    if (Object.hasOwn(PAGES, name) && !landing) {
      const needs = `This page needs a key with the scope “${PAGES[name][1][0]}”.`;
      return hasKey() ? display(PAGES[name][0], name, () => alert(new Error(needs))) : signIn(needs);
    }
    [name, argument] = [open[0], ""];
    history.replaceState(null, "", `#${name}`);
  }
  const [title, , page] = PAGES[name];
  const live = get("schema");
  live.then(({ simulated }) => (document.querySelector("#simulated").hidden = !simulated)).catch(() => {});
  await display(title, name, () => page({ live, may, argument: decodeURIComponent(argument) }));
}

signOut.addEventListener("click", () => {
  setKey(null);
  location.replace(location.pathname); // Loading afresh forgets what was typed and fetched.
});
addEventListener("keyrefused", () => signIn("That key is not valid, or is so no longer."));
for (const link of links) link.addEventListener("click", () => link.hash === location.hash && route());
addEventListener("hashchange", () => {
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  route();
});
route();
