// One proposal: what it changes, its evidence, and the form that settles it.
import { get, post } from "../parts/api.js";
import { fill, h } from "../parts/dom.js";
import { keepAsDraft, keepDraft } from "../parts/drafts.js";
import { exactPercent, time } from "../parts/formats.js";
import { actionForm } from "../parts/forms.js";
import { badge, card, errorMessage, headingRow, link, soft } from "../parts/widgets.js";
import { differencesTable } from "../strategy/differences.js";
import { evidenceSections } from "./evidence.js";

const BADGES = { open: "refer", approved: "approve", rejected: "decline" };
const CONFLICT = 409;

export function stateBadge({ state }) {
  return badge(BADGES[state] ?? "trial", state);
}

export function titleOf({ change, against }) {
  if (change.action === "end approvals") return "Require approvals no longer";
  if (change.action === "end test") return "End the test";
  const { version, model } = change.deployment;
  const keepsTheModel = version === against?.version && model === against?.model;
  const subject = keepsTheModel ? "a new strategy" : `${model} of version ${version}`;
  if (change.action === "promote") return `Put ${subject} live`;
  return `Test ${subject} on ${exactPercent(change.share)} of applications`;
}

function settledLine({ state, settled }) {
  const when = `${settled.by}, at ${time(settled.at)}`;
  if (state === "lapsed") return `It lapsed when what is live was changed by ${when}.`;
  return `It was ${state} by ${when}. ${settled.why}`;
}

// `onSettled` is called with the proposal as it then stands, and with any notice.
function settlingForm(proposal, caller, onSettled) {
  const isOwn = proposal.key === caller.name;
  const maySettle = caller.has("approve") && !isOwn;
  const mayWithdraw = isOwn && caller.has("propose");
  const waiting = soft(`It waits for ${isOwn ? "another" : "a"} key with the scope “approve”.`);
  if (!maySettle && !mayWithdraw) return waiting;

  const path = `proposals/${proposal.id}`;
  const draftName = `settling ${proposal.id}`;
  const whyBox = h("textarea", { name: "why", maxlength: 2000, rows: 2 });

  async function act(action) {
    let notice = null;
    const stands = await post(`${path}/${action}`, { why: whyBox.value.trim() }).catch(
      async (error) => {
        const current = error.status === CONFLICT && (await get(path));
        if (!current?.settled) throw error;
        notice = error.message;
        return current;
      },
    );
    keepDraft(draftName);
    onSettled(stands, notice);
  }

  const buttons = maySettle
    ? [
        h("button", { value: "approve" }, "Approve it"),
        h("button", { value: "reject", class: "plain" }, "Reject it"),
        soft("An approval takes effect at once."),
      ]
    : [h("button", { value: "withdraw", class: "plain" }, "Withdraw it"), waiting];
  const form = actionForm({
    fields: h("label", {}, "Why, for the record", whyBox),
    controls: buttons,
    act,
  });
  keepAsDraft(form, draftName);
  return form;
}

function summary(proposal, legend) {
  const differences = proposal.evidence?.differences ?? [];
  return [
    headingRow(titleOf(proposal), stateBadge(proposal)),
    soft(`${proposal.id}, proposed by ${proposal.by} at ${time(proposal.at)}.`),
    proposal.why && h("p", { class: "written" }, proposal.why),
    differences.length > 0 && differencesTable(differences, { otherName: "Proposed", legend }),
  ];
}

export async function oneProposal(id, { caller, legend }) {
  const proposal = await get(`proposals/${encodeURIComponent(id)}`);
  const summaryCard = card(null, summary(proposal, legend));
  const settlement = h("div", { id: "ruling", tabindex: -1 });

  function showSettled(stands, notice = null) {
    fill(summaryCard, summary(stands, legend));
    fill(
      settlement,
      notice && errorMessage(notice),
      h("p", {}, stateBadge(stands), settledLine(stands)),
    );
  }

  function onSettled(stands, notice) {
    showSettled(stands, notice);
    settlement.focus();
  }

  if (proposal.settled) {
    showSettled(proposal);
  } else {
    fill(settlement, settlingForm(proposal, caller, onSettled));
  }
  const evidence = proposal.evidence
    ? evidenceSections(proposal.evidence, { otherName: "Proposed", legend })
    : errorMessage("The file with its evidence is lost.");
  return [
    h("p", {}, link("proposals", "", "All proposals")),
    summaryCard,
    card("Evidence", evidence),
    card("Decision", settlement),
  ];
}
