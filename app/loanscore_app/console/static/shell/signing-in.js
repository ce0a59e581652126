// Who the user is, and the form that asks for a key.
import { authorization, get } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { allDrafts } from "../parts/drafts.js";
import { actionForm } from "../parts/forms.js";
import { changeKey, kept } from "../parts/session.js";
import { card, errorMessage, soft } from "../parts/widgets.js";
import { address, clearAddress, pagesOpenTo } from "./pages.js";

export const NOT_VALID = "That key is not valid, or is so no longer.";
const NO_KEYS =
  "This service has no keys yet, so that is not one. Score and File need none until one is made.";
const ONLY_FOR_METRICS = "That key is only for metrics, and opens no page here.";
const NO_PRODUCT = "That key is for no product that this service has.";
const HOW_TO_GET_A_KEY =
  "An administrator makes one with: " +
  "loanscore keys create NAME --scope score --scope read --scope review";

// Gives the holder of a key, as pages.js describes a `caller`.
export async function identify(secret) {
  const access = await get("static/access.json", authorization(secret));
  const has = (scope) => access.scopes.includes(scope) || access.scopes.includes("admin");
  return { ...access, has };
}

// Says why the key that this caller sent cannot be used here. Gives null if it can.
export function faultOfKey(caller) {
  if (caller.scopes.length === 0) return NOT_VALID;
  // This caller was let in for being on the service's own machine, and not for its key.
  if (caller.name === "localhost") return NO_KEYS;
  if (caller.products.length === 0) return NO_PRODUCT;
  if (pagesOpenTo(caller).length === 0) return ONLY_FOR_METRICS;
  return null;
}

// Drops a key that the service has refused. What its holder was typing waits for the next sign-in.
export function dropRefusedKey(notice) {
  const drafts = allDrafts();
  const hasDrafts = Object.keys(drafts).length > 0;
  const unfinished = hasDrafts ? { by: kept("name"), drafts, at: location.hash } : null;
  changeKey(null, { notice, unfinished });
}

async function signIn(input) {
  const typedKey = input.value.trim();
  const caller = await identify(typedKey);
  const fault = faultOfKey(caller);
  if (fault) {
    input.value = "";
    throw new Error(fault);
  }
  // A key of another name is another person's, who must not see those drafts.
  const unfinished = kept("unfinished");
  const isSamePerson = unfinished?.by === caller.name;
  if (isSamePerson) history.replaceState(null, "", unfinished.at);
  if (!pagesOpenTo(caller).includes(address().name)) clearAddress();
  changeKey(typedKey, isSamePerson ? { drafts: unfinished.drafts } : {});
}

export function signInCard(notice) {
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    pattern: "\\s*[!-~]+\\s*",
  });
  const shownNotice = notice && errorMessage(notice);
  input.addEventListener("input", () => shownNotice?.remove());
  const form = actionForm({
    fields: h("label", { class: "narrow" }, "API key", input),
    controls: h("button", {}, "Sign in"),
    act: () => signIn(input),
    isFinal: false,
  });
  return card(null, shownNotice, form, soft(HOW_TO_GET_A_KEY));
}
