// The choice of page. The address after # says all that a page shows.
import { get } from "./parts/api.js";
import { fill, h } from "./parts/dom.js";
import { Legend } from "./parts/legend.js";
import { addressOfProduct } from "./parts/products.js";
import { changeKey, keep, kept, key } from "./parts/session.js";
import { show } from "./parts/waiting.js";
import { errorMessage } from "./parts/widgets.js";
import { markCurrentLink, showHeader } from "./shell/header.js";
import { address, clearAddress, PAGES, pagesOpenTo } from "./shell/pages.js";
import { dropRefusedKey, faultOfKey, identify, NOT_VALID, signInCard } from "./shell/signing-in.js";

const main = document.querySelector("main");
const demoBanner = document.querySelector("#simulated");

// The browser's history outlives a key, and its addresses name applicants. So each of its entries
// is marked with its session, and those of another session are not opened.
const session = kept("session") ?? String(Math.random());
keep("session", session);

let latestRouting = 0;

// Shows a page. `name` says which of the links to mark as the current one.
function display({ title, name = null }, content) {
  markCurrentLink(name);
  document.title = `${title} · loanscore`;
  const place = h("div");
  fill(main, h("h1", {}, title), place);
  return show(place, content);
}

async function showSignIn(notice) {
  await display({ title: "Sign in" }, () => signInCard(notice));
  main.querySelector("input")?.focus();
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
  // If that call fails, the pages that need the schema say so, and the others show bare names.
  const liveLegend = liveSchema.then(
    ({ simulated, legend }) => {
      demoBanner.hidden = !simulated;
      return new Legend(legend);
    },
    () => new Legend(),
  );
  const { title, content } = PAGES[name];
  return display({ title, name }, () =>
    content({ liveSchema, liveLegend, caller, argument: decodeURIComponent(encodedArgument) }),
  );
}

function firstPageOf(caller) {
  const isOnlyAnApprover = caller.scopes.every((scope) => scope === "approve");
  return isOnlyAnApprover ? "proposals" : pagesOpenTo(caller)[0];
}

// Shows whatever the address and the user's key call for.
async function route() {
  latestRouting += 1;
  const thisRouting = latestRouting;
  if (history.state && history.state.session !== session) clearAddress();

  const caller = await identify(key).catch((error) => error);
  // The user may have gone on to another page meanwhile.
  if (thisRouting !== latestRouting) return;
  if (caller instanceof Error) {
    display({ title: "Not available" }, () => errorMessage(caller.message));
    return;
  }
  if (key && faultOfKey(caller)) return dropRefusedKey(faultOfKey(caller));

  const notice = kept("notice");
  keep("notice", null);
  if (notice || caller.scopes.length === 0) return showSignIn(notice);
  if (!caller.products.includes(caller.product)) {
    return location.replace(addressOfProduct(caller.products[0]) + location.hash);
  }

  keep("name", caller.name);
  if (!Object.hasOwn(PAGES, address().name)) {
    history.replaceState(null, "", `#${firstPageOf(caller)}`);
  }
  const { name, argument } = address();
  if (pagesOpenTo(caller).includes(name)) {
    showPage(name, argument, caller);
  } else {
    showClosedPage(name);
  }
  showHeader(caller, name);
}

// The first click of a double click may put another button under the pointer.
function ignoreSecondClick(event) {
  if (event.detail > 1 && event.target.closest("button, a")) {
    event.preventDefault();
    event.stopPropagation();
  }
}

// A link to the page that is showing changes no address, and yet it should refresh that page.
function refreshIfAlreadyThere(event) {
  if (event.target.closest("a")?.href === location.href) route();
}

document.querySelector("#sign-out").addEventListener("click", () => changeKey(null));
document.querySelector("nav").addEventListener("click", refreshIfAlreadyThere);
addEventListener("click", ignoreSecondClick, { capture: true });
addEventListener("keyrefused", () => dropRefusedKey(NOT_VALID));
addEventListener("hashchange", () => {
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  route();
});
route();
