// A person's ruling on a decision: the one that stands, or the form for making it.
import { get, post } from "./api.js";
import { alert, badge, card, fill, h, link, onSubmit, soft, time } from "./dom.js";

const notice = ({ decision_id: id }) => link("notice", id, "The notice");

function made(logged, onRuled) {
  onRuled(logged.review);
  const { decision, why, reasons, by, at } = logged.review;
  return [
    h("p", {}, badge(decision), `by ${by}, at ${time(at)}`),
    h("p", { class: "written" }, why),
    reasons.length > 0 && [h("h3", {}, "Reasons for the applicant"), h("ol", { class: "reasons" }, reasons.map((text) => h("li", {}, text)))],
    h("p", { class: "row" }, decision === "decline" && notice(logged), h("a", { href: "#referrals" }, "Open referrals")),
  ];
}

function form(logged, place, onRuled) {
  const ways = ["approve", "decline"].filter((way) => way !== logged.decision);
  const radios = ways.map((value) => h("input", { type: "radio", name: "decision", value, required: true, onchange }));
  const why = h("textarea", { name: "why", required: true, maxlength: 2000, rows: 2 });
  // The model's reasons cannot explain why a person declined what it approved.
  const reasons = h("textarea", { name: "reasons", rows: 3 });
  const advice = logged.decision === "approve" ? "" : " With none, the notice gives the decision's own.";
  const forNotice = h("label", { hidden: true }, `Reasons for the applicant: up to four, one on each line.${advice}`, reasons);
  const [button, problem] = [h("button", {}, "Record the ruling"), h("div")];
  const chosen = () => radios.find((radio) => radio.checked).value;

  function onchange() {
    forNotice.hidden = chosen() !== "decline";
    reasons.required = logged.decision === "approve";
  }

  const submit = onSubmit(async () => {
    const lines = forNotice.hidden ? [] : reasons.value.split("\n").filter((line) => line.trim());
    if (lines.length > 4) return fill(problem, alert(new Error("Give at most four reasons.")));
    if (!why.value.trim() || (reasons.required && !lines.length)) return fill(problem, alert(new Error("Spaces alone say nothing. Fill in each box.")));
    const path = `decisions/${logged.decision_id}`;
    button.disabled = true;
    try {
      fill(place, made(await post(`${path}/review`, { decision: chosen(), why: why.value, reasons: lines }), onRuled)).focus();
    } catch (error) {
      const first = error.status === 409 && (await get(path).catch(() => null));
      if (first) fill(place, alert(new Error("Yours was not recorded, since another ruling came first.")), made(first, onRuled)).focus();
      else fill(problem, alert(error));
    }
    button.disabled = false;
  });
  const labels = radios.map((radio) => h("label", { class: "check" }, radio, radio.value === "approve" ? "Approve" : "Decline"));
  const ownNote = h("label", {}, "Why. The applicant never sees this.", why);
  return h("form", { class: "stack", onsubmit: submit }, h("div", { class: "row" }, labels), ownNote, forNotice, problem, h("div", { class: "row" }, button, soft("A ruling is final.")));
}

export function ruling(logged, mayRule, onRuled) {
  const place = h("div", { id: "ruling", tabindex: -1 });
  if (logged.review) fill(place, made(logged, onRuled));
  else if (logged.decision === "refer") fill(place, mayRule ? form(logged, place, onRuled) : soft("Nobody has ruled yet. That needs a key with the scope “review”."));
  else {
    const override = mayRule && h("details", {}, h("summary", {}, "Override it"), form(logged, place, onRuled));
    fill(place, h("p", {}, "Nobody has overridden it. ", logged.decision === "decline" && notice(logged)), override);
  }
  return card("Ruling", place);
}
