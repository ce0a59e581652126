// The versions, their reports, and the record of changes.
import { call, get } from "./api.js";
import { badge, card, count, fixed, h, percent, table, time } from "./dom.js";

// Fetched with the key, which a plain link could not carry.
async function report(version) {
  const page = await (await call(`versions/${encodeURIComponent(version)}/report`)).blob();
  const url = URL.createObjectURL(page);
  const links = h("p", { class: "row" }, h("a", { class: "button", href: url, download: `report-${version}.html` }, "Download the report"), h("a", { href: "#versions" }, "All versions"));
  return [links, h("iframe", { src: url, title: `Report of version ${version}`, sandbox: "allow-same-origin" })];
}

export async function versionsPage(live, version) {
  if (version) return report(version);
  const { versions, shadow, history } = await get("versions");
  const row = (v) => {
    const link = v.error ? v.version : h("a", { href: `#versions/${encodeURIComponent(v.version)}` }, v.version);
    const name = [link, " ", v.live && badge("approve", "live"), shadow?.version === v.version && badge("trial", "shadow")];
    if (v.error) return [name, v.error, "", "", ""];
    return [name, v.table, v.champion, count(v.training_rows), fixed(v.auc)];
  };
  const change = (c) => [time(c.at), c.by, c.action, c.version ?? "none", c.model ?? "", c.why, c.cutoff == null ? "as trained" : percent(c.cutoff)];
  return [
    card(null, table(["Version and its report", "Table", "Champion", "Training rows", "Test AUC"], versions.toReversed().map(row), 3)),
    card("Changes", table(["When", "Who", "What", "Version", "Model", "Why", "Cutoff"], history.toReversed().map(change), 6)),
  ];
}
