// The user's key, and all that is kept under it. Both last only as long as this tab.
//
// A loaded page belongs to one key. When the key changes, all that was kept is dropped and the page
// is loaded afresh, so no page has to clean up after itself.
const PREFIX = "loanscore-";
const KEY_ITEM = `${PREFIX}key`;

export const key = sessionStorage.getItem(KEY_ITEM);

export function keyHasChanged() {
  return sessionStorage.getItem(KEY_ITEM) !== key;
}

// Gives the value that was kept under a name, or else null.
export function kept(name) {
  return JSON.parse(sessionStorage.getItem(PREFIX + name));
}

// Keeps a value across reloads. Gives false if the browser has no room for it.
export function keep(name, value) {
  // A reply may still arrive while the page is leaving.
  if (keyHasChanged()) return false;
  try {
    sessionStorage.setItem(PREFIX + name, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

// Changes to another key, or to none. `carried` has the only values that the next page will find.
export function changeKey(nextKey, carried = {}) {
  for (const name of Object.keys(sessionStorage)) {
    if (name.startsWith(PREFIX)) sessionStorage.removeItem(name);
  }
  if (nextKey) sessionStorage.setItem(KEY_ITEM, nextKey);
  for (const [name, value] of Object.entries(carried)) {
    sessionStorage.setItem(PREFIX + name, JSON.stringify(value));
  }
  reload();
}

function reload() {
  document.body.hidden = true;
  location.reload();
}

// The Back button can bring a page back whole, from before the key changed.
addEventListener("pageshow", () => {
  if (keyHasChanged()) reload();
});
