// A case that was opened from the queue. The next one is a key press away.
import { caseOf } from "../decisions/case.js";
import { get, query } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { show } from "../parts/waiting.js";
import { addressOf, link } from "../parts/widgets.js";
import { addressOfCase, readArgument, referralsAfter } from "./queue.js";

const NEXT_KEY = "n";

addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("textarea, select, input:not([type=radio])");
  const isPlain = !(event.ctrlKey || event.altKey || event.metaKey || event.repeat);
  if (event.key.toLowerCase() === NEXT_KEY && isPlain && !isTyping) {
    document.querySelector(`[aria-keyshortcuts=${NEXT_KEY}]`)?.click();
  }
});

// Gives the referral that follows one in the queue. After the last, that is the first again.
async function referralAfter(id, filter) {
  for (const after of [id, null]) {
    const { referrals } = await referralsAfter(after, filter, 2);
    const other = referrals.find((referral) => referral.decision_id !== id);
    if (other) return other;
  }
  return null;
}

// The argument is a query, with the decision's `id` and the queue's filter. After a rescoring,
// `from` is the referral whose place in the queue the user has reached.
export async function referredCasePage(context) {
  const { filter, id, from = id } = readArgument(context.argument);
  const queue = String(query(filter));

  function nextButton() {
    const status = h("div");
    async function goOn() {
      const next = await referralAfter(from, filter);
      location.href = next
        ? addressOfCase(next, filter, context.caller)
        : addressOf("referrals", queue);
    }

    const attributes = {
      type: "button",
      class: "next",
      "aria-keyshortcuts": NEXT_KEY,
      onclick: () => show(status, goOn, "Finding it…"),
    };
    return [h("button", attributes, "Next case ", h("kbd", {}, NEXT_KEY.toUpperCase())), status];
  }

  const logged = await get(`decisions/${encodeURIComponent(id)}`);
  const ways = {
    nextButton,
    addressOfRescoring: (newId) => addressOf("case", String(query({ id: newId, from, ...filter }))),
  };
  return [
    h(
      "div",
      { class: "row top-bar unprinted" },
      link("referrals", queue, "The queue"),
      nextButton(),
    ),
    await caseOf(logged, context, ways),
  ];
}
