// Show that slow work is under way, and then its result.
import { fill, h } from "./dom.js";
import { errorMessage } from "./widgets.js";

const latestTurn = new WeakMap();

// Puts the result of `work` in `place`, or else its error. Only the latest work for a place shows.
export async function show(place, work, waitingText = "Working…") {
  const turn = Symbol();
  latestTurn.set(place, turn);
  fill(place, h("p", { class: "waiting", role: "status" }, waitingText));
  place.ariaBusy = "true";

  const content = await Promise.resolve()
    .then(work)
    .catch((error) => errorMessage(error.message));
  if (latestTurn.get(place) === turn) {
    fill(place, content);
    place.ariaBusy = null;
  }
}

// Gives an element that fills itself, while the rest of the page is already there.
export function later(work, waitingText) {
  const place = h("div");
  show(place, work, waitingText);
  return place;
}
