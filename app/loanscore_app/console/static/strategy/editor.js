// Edit the strategy's text, see its mistakes, back-test it, and propose it.
import { call, get, post } from "../parts/api.js";
import { fill, h, reveal, saveAsFile } from "../parts/dom.js";
import { draftOf, keepDraft } from "../parts/drafts.js";
import { table } from "../parts/tables.js";
import { show } from "../parts/waiting.js";
import { card, errorMessage, folded, soft, warning } from "../parts/widgets.js";
import { evidenceSections } from "../proposals/evidence.js";
import { CodeBox } from "./code-box.js";
import { differencesTable } from "./differences.js";
import { proposingForm } from "./proposing.js";

const DRAFT = "strategy";
const PAUSE_BEFORE_A_CHECK_MS = 400;
// The service's messages begin with what it calls the text.
const NAME_OF_THE_TEXT = /^The strategy's text(, |: | (?=is not))/;
const LIVE_HAS_CHANGED =
  "Another strategy has gone live since you began this draft. Proposing the draft would undo " +
  "that change, so read “What changes” with care.";

function newRule(text) {
  let number = 1;
  const code = () => `R${String(number).padStart(2, "0")}`;
  while (text.includes(code())) number += 1;
  return `\n[[rules]]\ncode = "${code()}"\nwhen = ""\nthen = "refer"  # or "decline"\ntext = ""\n`;
}

function namesSection(legend) {
  const rows = [...legend.labels].map(([name, label]) => [h("code", {}, name), label]);
  return folded(
    "The names that a rule can use",
    soft("Besides these, it can name score, probability and any other field that callers send."),
    h("div", { class: "records" }, table(["Name", "It holds"], rows, { texts: 2 })),
  );
}

class Editor {
  #status = h("div", { id: "check", "aria-live": "polite" });
  #changes = h("div");
  #backtest = h("div", { id: "result" });
  #staleWarning = h("div");
  #timer = null;
  #box;
  #live;
  #legend;
  // The id of the strategy from which the draft was begun.
  #begunFrom;

  // `live` has the live strategy's `id` and `text`.
  constructor(live, legend) {
    this.#live = live;
    this.#legend = legend;
    const draft = draftOf(DRAFT) ?? { text: live.text, begunFrom: live.id };
    this.#begunFrom = draft.begunFrom;
    this.#box = new CodeBox(draft.text, {
      "aria-label": "The strategy, in TOML",
      "aria-describedby": "check",
      oninput: () => this.#noteChange(),
    });
    if (draft.begunFrom !== live.id) fill(this.#staleWarning, warning(LIVE_HAS_CHANGED));
    this.#check();
  }

  page() {
    const button = (text, kind, onclick) =>
      h("button", { type: "button", class: kind, onclick }, text);
    const tools = h(
      "p",
      { class: "row" },
      button("Back-test it", null, () => this.#runBacktest()),
      button("Add a rule", "quiet", () => this.#addRule()),
      button("Download it", "quiet", () => saveAsFile(new Blob([this.#box.text]), "strategy.toml")),
      button("Start again", "quiet", () => this.#startAgain()),
    );
    const proposing = proposingForm({
      textOf: () => this.#textToPropose(),
      onProposed: () => keepDraft(DRAFT),
    });
    return [
      this.#staleWarning,
      h(
        "div",
        { class: "split wide-first" },
        card(null, this.#box.element, this.#status, tools),
        card("What changes", this.#changes, namesSection(this.#legend)),
      ),
      this.#backtest,
      card("Propose it", proposing),
    ];
  }

  // The user is told once of a change that has gone live meanwhile, and may then go on.
  async #textToPropose() {
    const live = await liveStrategy();
    if (live.id === this.#live.id) return this.#box.text;
    this.#live = live;
    fill(this.#staleWarning, warning(LIVE_HAS_CHANGED));
    await this.#check();
    throw new Error(`Nothing was proposed. ${LIVE_HAS_CHANGED}`);
  }

  #noteChange() {
    const text = this.#box.text;
    keepDraft(DRAFT, text === this.#live.text ? undefined : { text, begunFrom: this.#begunFrom });
    // A back-test of another text would mislead.
    if (this.#backtest.hasChildNodes()) {
      show(this.#backtest, () => card(null, soft("The text has changed. Back-test it again.")));
    }
    this.#status.ariaBusy = "true";
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#check(), PAUSE_BEFORE_A_CHECK_MS);
  }

  async #check() {
    const text = this.#box.text;
    const checked = text.trim()
      ? await post("strategy/check", { strategy: text }).catch((error) => error)
      : new Error("The text is empty. A strategy has at least a cutoff, such as: cutoff = 0.2");
    if (text !== this.#box.text) return;
    this.#status.ariaBusy = null;
    if (checked instanceof Error) {
      this.#box.mark(checked.problem?.line ?? null);
      fill(this.#status, this.#mistake(checked));
      fill(this.#changes, soft("This will show once the mistake is mended."));
      return;
    }
    const { differences } = checked;
    const listed = differencesTable(differences, { otherName: "Yours", legend: this.#legend });
    const doubts = checked.doubts.map(({ line, text }) => warning(this.#atLine(line, text)));
    const allIsWell = h("p", { class: "calm" }, "It has no mistake.");
    this.#box.mark(checked.doubts[0]?.line ?? null);
    fill(this.#status, doubts.length > 0 ? doubts : allIsWell);
    fill(
      this.#changes,
      differences.length > 0 ? listed : soft("Nothing yet. This is what is live."),
    );
  }

  #mistake({ message, problem }) {
    const text = message.replace(NAME_OF_THE_TEXT, (_, joint) => (joint === " " ? "It " : ""));
    return errorMessage(this.#atLine(problem?.line, text));
  }

  #atLine(line, text) {
    if (!line) return text;
    const attributes = {
      type: "button",
      class: "quiet inline",
      onclick: () => this.#box.goTo(line),
    };
    return [h("button", attributes, `Line ${line}`), `: ${text}`];
  }

  async #runBacktest() {
    const work = async () => {
      // A trial stores nothing, so a field that callers do not send yet needs no confirming here.
      const wanted = { strategy: this.#box.text, accept_new_inputs: true };
      const { evidence } = await post("proposals?trial=true", wanted);
      const shown = { ...evidence, notes: [], worries: [], undescribed: [] };
      return card(
        "Back-test",
        evidenceSections(shown, { otherName: "Yours", legend: this.#legend }),
      );
    };
    const shown = show(this.#backtest, work, "Back-testing it on the log…");
    reveal(this.#backtest);
    await shown;
    reveal(this.#backtest);
  }

  #addRule() {
    const text = `${this.#box.text.trimEnd()}\n`;
    this.#box.replace(text + newRule(text));
    const linesDownToTheCondition = 3;
    this.#box.goTo(text.split("\n").length + linesDownToTheCondition);
  }

  #startAgain() {
    this.#begunFrom = this.#live.id;
    fill(this.#staleWarning);
    this.#box.replace(this.#live.text);
  }
}

async function liveStrategy() {
  const [{ id }, reply] = await Promise.all([get("strategy"), call("strategy/text")]);
  return { id, text: await reply.text() };
}

export async function editorPage({ liveLegend }) {
  return new Editor(await liveStrategy(), await liveLegend).page();
}
