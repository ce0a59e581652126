// What is answering, the versions, their reports, and the record of changes.
import { get } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { count, exactPercent, fixed, time } from "../parts/formats.js";
import { paper } from "../parts/paper.js";
import { table } from "../parts/tables.js";
import { badge, card, errorMessage, link, soft, tiles } from "../parts/widgets.js";

function answeringSentence(answering, reportedVersion) {
  if (!answering) return "Nothing is answering now.";
  const { version, model, cutoff, strategy } = answering;
  const which = version === reportedVersion ? "this version" : `version ${version}`;
  return (
    `Answering now: ${model} of ${which}, at a cutoff of ${exactPercent(cutoff)}, ` +
    `under strategy ${strategy}.`
  );
}

async function report(version, answering) {
  const { controls, sheet } = await paper({
    path: `versions/${encodeURIComponent(version)}/report`,
    fileName: `report-${version}.html`,
    backLink: h("a", { href: "#versions" }, "All versions"),
  });
  // A report is written once, at training, and knows nothing of later promotions.
  const warning = h(
    "p",
    { class: "warnings" },
    h("b", {}, answeringSentence(answering, version)),
    " The report is of this version's champion, at the cutoff that it was trained with.",
  );
  return [controls, warning, sheet];
}

function answeringCard({ answering, fault }) {
  const problem = fault && errorMessage(fault);
  if (!answering) return card("Nothing is answering", problem);
  const { version, model, cutoff, strategy, auc } = answering;
  const strategyLink = h("a", { href: "#strategy" }, `strategy ${strategy}`);
  return card(
    "Answering now",
    problem,
    tiles({ Model: model, Cutoff: exactPercent(cutoff), "Its test AUC": fixed(auc) }),
    soft("Version ", link("versions", version, version), ", under ", strategyLink, "."),
  );
}

function shadowCard({ shadow, about_the_shadow: notes }) {
  if (!shadow) return null;
  return card(
    "The shadow",
    h(
      "p",
      {},
      `${shadow.model} of version ${shadow.version} scores each application too, but decides none. `,
      link("strategy", "", "Compare it with what is live"),
      ".",
    ),
    notes.map((note) => h("p", { class: "warnings" }, note)),
  );
}

function originOf({ table: file, recalibrated_from: parent, recalibrated_on: source }) {
  const text = parent ? `${parent}, recalibrated on ${source}` : `Trained on ${file}`;
  return h("span", { class: "prose" }, text);
}

function versionRow(entry, { answering, shadow, test }) {
  const name = entry.version;
  const isAnswering = answering?.version === name;
  const isShadow = shadow?.version === name;
  const roles = [
    isAnswering && badge("approve", "live"),
    entry.live && !isAnswering && badge("decline", "promoted, but not answering"),
    isShadow && badge("trial", "shadow"),
    test?.deployment.version === name && badge("refer", "in a test"),
    entry.recalibrated_from && badge("trial", "recalibrated"),
  ];
  if (entry.error) return [[name, " ", roles], entry.error, "", "", ""];

  let model = entry.champion;
  if (isAnswering) {
    model = answering.model;
  } else if (isShadow) {
    model = shadow.model;
  }
  return [
    [link("versions", name, name), " ", roles],
    originOf(entry),
    model,
    count(entry.training_rows),
    fixed(entry.aucs[model]),
  ];
}

function versionsCard(catalogue) {
  const rows = catalogue.versions.toReversed().map((entry) => versionRow(entry, catalogue));
  const headings = ["Version and its report", "Made from", "Model", "Training rows", "Test AUC"];
  return card("All versions", table(headings, rows, { texts: 3 }));
}

// A change that gives no cutoff leaves its model's own in force.
function cutoffCell({ cutoff, version, model }, versions) {
  if (!version) return "";
  const modelsOwn = versions.find((entry) => entry.version === version)?.cutoffs?.[model];
  return exactPercent(cutoff ?? modelsOwn);
}

function changesCard({ history, versions }) {
  const rows = history
    .toReversed()
    .map((change) => [
      h("time", {}, time(change.at)),
      change.by,
      change.action,
      change.version ?? "none",
      change.model ?? "",
      change.strategy ?? "",
      h("span", { class: "prose" }, change.why),
      cutoffCell(change, versions),
    ]);
  const headings = ["When", "Who", "What", "Version", "Model", "Strategy", "Why", "Cutoff"];
  return card("Changes", table(headings, rows, { texts: 7 }));
}

// The argument, if there is one, is the version whose report is wanted.
export async function versionsPage({ argument: version }) {
  const catalogue = await get("versions");
  if (version) return report(version, catalogue.answering);
  return [answeringCard, shadowCard, versionsCard, changesCard].map((cardOf) => cardOf(catalogue));
}
