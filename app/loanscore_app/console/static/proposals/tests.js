// A test on live traffic: its two arms, and whether they differ.
import { call, post } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { count, exactPercent, NO_FIGURE, percent, time } from "../parts/formats.js";
import { actionForm } from "../parts/forms.js";
import { table } from "../parts/tables.js";
import { addressOf, bullets, card, folded, soft } from "../parts/widgets.js";
import { differencesTable } from "../strategy/differences.js";

function rateCell({ rate, of }) {
  return rate == null ? NO_FIGURE : `${percent(rate)} of ${count(of)}`;
}

function figuresOf(arm) {
  return {
    Applications: count(arm.applications),
    Approved: percent(arm.approval_rate.rate),
    Referred: percent(arm.referral_rate.rate),
    "Defaulted, of the loans judged": rateCell(arm.default_rate),
    "Loans too young to judge": count(arm.young_loans),
    "Defaults among those": count(arm.young_defaults),
  };
}

function arms(test, legend) {
  const live = figuresOf(test.arms.live);
  const tested = figuresOf(test.arms.test);
  const rows = Object.keys(live).map((name) => [name, live[name], tested[name]]);
  const findings = Object.values(test.differences).map((difference) => difference.detail);
  const figures = h("div", {}, table(["Figure", "Live arm", "Test arm"], rows));
  return [
    differencesTable(test.changes, { otherName: "Tested", legend }),
    h("h3", {}, "Its arms"),
    h("div", { class: "pair" }, figures, bullets({ class: "findings" }, findings)),
  ];
}

// To propose what is live already is to propose that the test end.
async function wantedChange(choice, { deployment }) {
  if (choice === "end") return { version: "live" };
  const strategy = await (await call("strategy/text?of=test")).text();
  const { version, model } = deployment;
  // Callers have had to send the test's fields since it began.
  return { version, model, strategy, accept_new_inputs: true };
}

function endingForm(test) {
  const whyBox = h("textarea", { required: true, maxlength: 2000, rows: 2 });

  async function act(choice) {
    const wanted = { ...(await wantedChange(choice, test)), why: whyBox.value.trim() };
    const { id } = await post("proposals", wanted);
    location.hash = addressOf("proposals", id);
  }

  const form = actionForm({
    fields: h("label", {}, "Why, for the approver", whyBox),
    controls: [
      h("button", { value: "adopt" }, "Propose it for all"),
      h("button", { value: "end", class: "plain" }, "Propose to drop it"),
    ],
    act,
  });
  return folded("End the test", form);
}

// `tests` are those of /tests, the latest first.
export function testCards(tests, { caller, legend }) {
  const running = tests.find((test) => !test.ended_at);
  const ended = tests.filter((test) => test.ended_at);
  const aboutEnded = (test) =>
    `${test.id}, from ${time(test.started_at)} to ${time(test.ended_at)}`;
  return [
    running &&
      card(
        "The running test",
        soft(
          `${running.id} has decided ${exactPercent(running.share)} of applications since ${time(running.started_at)}.`,
        ),
        arms(running, legend),
        caller.has("propose") && endingForm(running),
      ),
    ended.length > 0 &&
      card(
        "Earlier tests",
        ended.map((test) => folded(aboutEnded(test), arms(test, legend))),
      ),
  ];
}
