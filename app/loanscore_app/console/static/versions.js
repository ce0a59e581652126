// What is answering, the versions, their reports, and the record of changes.
import { get } from "./api.js";
import { alert, badge, card, count, exactPercent, fixed, h, link, soft, table, tiles, time } from "./dom.js";
import { paper } from "./paper.js";

// A report is written once, at training, and knows nothing of later promotions.
async function report(version, answering) {
  const now = answering ? `Answering now: ${answering.model} of ${answering.version === version ? "this version" : `version ${answering.version}`}, at a cutoff of ${exactPercent(answering.cutoff)}, under strategy ${answering.strategy}.` : "Nothing is answering now.";
  const [controls, sheet] = await paper(`versions/${encodeURIComponent(version)}/report`, `report-${version}.html`, h("a", { href: "#versions" }, "All versions"));
  return [controls, h("p", { class: "warnings" }, h("b", {}, now), " The report is of this version's champion, at the cutoff that it was trained with."), sheet];
}

function answeringNow(answering, fault) {
  const facts = ({ version, model, cutoff, strategy, auc }) => [
    tiles([["Model", model], ["Cutoff", exactPercent(cutoff)], ["Its test AUC", fixed(auc)]]),
    soft("Version ", link("versions", version, version), ", under ", h("a", { href: "#strategy" }, `strategy ${strategy}`), "."),
  ];
  return card(answering ? "Answering now" : "Nothing is answering", fault && alert(new Error(fault)), answering && facts(answering));
}

export async function versionsPage({ argument: version }) {
  const { versions, answering, fault, shadow, history } = await get("versions");
  if (version) return report(version, answering);
  const row = (v) => {
    const [live, shadowing] = [answering, shadow].map((deployed) => deployed?.version === v.version && deployed);
    const roles = [live && badge("approve", "live"), v.live && !live && badge("decline", "promoted, but not answering"), shadowing && badge("trial", "shadow")];
    if (v.error) return [[v.version, " ", roles], v.error, "", "", ""];
    const model = (live || shadowing).model ?? v.champion;
    return [[link("versions", v.version, v.version), " ", roles], v.table, model, count(v.training_rows), fixed(v.aucs[model])];
  };
  const change = (c) => [time(c.at), c.by, c.action, c.version ?? "none", c.model ?? "", c.strategy ?? "", c.why, c.cutoff == null ? c.version && "as trained" : exactPercent(c.cutoff)];
  return [
    answeringNow(answering, fault),
    card("All versions", table(["Version and its report", "Table", "Model", "Training rows", "Test AUC"], versions.toReversed().map(row), 3)),
    card("Changes", table(["When", "Who", "What", "Version", "Model", "Strategy", "Why", "Cutoff"], history.toReversed().map(change), 7)),
  ];
}
