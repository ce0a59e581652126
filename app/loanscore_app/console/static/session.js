// The user's key, and all that is kept under it. Both last only as long as this tab.
//
// A loaded page belongs to one key. When the key changes, all that was kept is dropped and the page
// is loaded afresh, so no page has to clean up after itself.
const PREFIX = "loanscore-";
const KEY = `${PREFIX}key`;

export const key = sessionStorage.getItem(KEY);
export const keyHasChanged = () => sessionStorage.getItem(KEY) !== key;
export const kept = (name) => JSON.parse(sessionStorage.getItem(PREFIX + name));

// Keep a value across reloads. Returns false if the browser has no room for it.
export function keep(name, value) {
  if (keyHasChanged()) return false; // A reply may still arrive while the page is leaving.
  try {
    sessionStorage.setItem(PREFIX + name, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

// Change to another key, or to none. `notice` is kept for the page that loads next.
export function changeKey(next, notice = null) {
  for (const name of Object.keys(sessionStorage)) {
    if (name.startsWith(PREFIX)) sessionStorage.removeItem(name);
  }
  if (next) sessionStorage.setItem(KEY, next);
  sessionStorage.setItem(`${PREFIX}notice`, JSON.stringify(notice));
  reload();
}

function reload() {
  document.body.hidden = true;
  location.reload();
}

// The Back button can bring a page back whole, from before the key changed.
addEventListener("pageshow", () => keyHasChanged() && reload());
