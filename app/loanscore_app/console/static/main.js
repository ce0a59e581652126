// Signing in, and the choice of page.
import { get, hasKey, setKey } from "./api.js";
import { decisionsPage } from "./decisions.js";
import { alert, card, fill, h, onSubmit, show, soft } from "./dom.js";
import { filePage } from "./file.js";
import { monitoringPage } from "./monitoring.js";
import { scorePage } from "./score.js";
import { versionsPage } from "./versions.js";

const PAGES = {
  score: ["Score an application", "score", scorePage],
  file: ["Score a file", "score", filePage],
  decisions: ["Look up a decision", "read", decisionsPage],
  monitoring: ["Monitoring", "read", monitoringPage],
  versions: ["Versions", "read", versionsPage],
};
const main = document.querySelector("main");
const signOut = document.querySelector("#sign-out");

function signIn() {
  const refused = hasKey();
  setKey(null);
  const input = h("input", { type: "password", id: "key", required: true, autocomplete: "off", pattern: "\\s*[!-~]+\\s*" });
  const submit = onSubmit(() => {
    setKey(input.value.trim());
    route();
  });
  const form = h("form", { class: "row", onsubmit: submit }, h("label", { for: "key" }, "API key", input), h("button", {}, "Sign in"));
  setTimeout(() => input.focus());
  const advice = soft("An administrator makes one with: loanscore keys create NAME --scope score --scope read");
  return card(null, form, refused && alert(new Error("That key is not valid.")), advice);
}

async function route() {
  const [wanted, argument] = location.hash.slice(1).split("/");
  const name = Object.hasOwn(PAGES, wanted) ? wanted : "score";
  const [title, scope, page] = PAGES[name];
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  document.title = `${title} · loanscore`;
  const [heading, place] = [h("h1", {}, title), h("div")];
  fill(main, heading, place);
  await show(place, async () => {
    const { scopes } = await get("static/access.json");
    signOut.hidden = !(hasKey() && scopes.length);
    if (!scopes.length) {
      fill(heading, "Sign in");
      return signIn();
    }
    if (!scopes.includes(scope) && !scopes.includes("admin")) {
      throw new Error(`This page needs a key with the scope “${scope}”. An administrator makes one with: loanscore keys create NAME --scope score --scope read`);
    }
    const live = await get("schema");
    document.querySelector("#simulated").hidden = !live.simulated;
    return page(live, argument && decodeURIComponent(argument));
  });
}

signOut.addEventListener("click", () => {
  setKey(null);
  route();
});
addEventListener("hashchange", () => {
  main.focus({ preventScroll: true });
  route();
});
route();
