// The changes that wait for a second person, any running test, and what has been settled.
import { get } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { time } from "../parts/formats.js";
import { table } from "../parts/tables.js";
import { later } from "../parts/waiting.js";
import { addressOf, card, soft } from "../parts/widgets.js";
import { oneProposal, stateBadge, titleOf } from "./proposal.js";
import { testCards } from "./tests.js";

function proposalsTable(proposals) {
  const rows = proposals
    .toReversed()
    .map((proposal) => [
      h("a", { href: addressOf("proposals", proposal.id), class: "may-break" }, titleOf(proposal)),
      stateBadge(proposal),
      proposal.by,
      h("time", {}, time(proposal.at)),
      h("span", { class: "prose" }, proposal.why),
    ]);
  return table(["Proposal", "State", "By", "When", "Why"], rows, { texts: 5 });
}

// The argument, if there is one, is a proposal's id.
export async function proposalsPage({ argument: id, liveLegend, caller }) {
  if (id) return oneProposal(id, { caller, legend: await liveLegend });
  const proposals = await get("proposals");
  const open = proposals.filter((proposal) => !proposal.settled);
  const settled = proposals.filter((proposal) => proposal.settled);
  const tests = async () => testCards(await get("tests"), { caller, legend: await liveLegend });
  return [
    card("Waiting for approval", open.length > 0 ? proposalsTable(open) : soft("None is waiting.")),
    later(tests),
    settled.length > 0 && card("Settled", proposalsTable(settled)),
  ];
}
