// What a user has typed and not yet sent. It outlasts a reload, and a look at another page.
import { keep, kept } from "./session.js";

// Each product has an address of its own, and so drafts of its own.
const fullName = (name) => `${location.pathname} ${name}`;

export function allDrafts() {
  return kept("drafts") ?? {};
}

export function draftOf(name) {
  return allDrafts()[fullName(name)];
}

// With no value, the draft is dropped.
export function keepDraft(name, value = undefined) {
  keep("drafts", { ...allDrafts(), [fullName(name)]: value });
}

// Gives a form back what was typed into it, and keeps each further change.
export function keepAsDraft(form, name) {
  const controls = [...form.elements].filter((control) => control.name);
  const typed = draftOf(name) ?? {};
  for (const control of controls) {
    if (!Object.hasOwn(typed, control.name)) continue;
    if (control.type === "radio") {
      control.checked = control.value === typed[control.name];
    } else {
      control.value = typed[control.name];
    }
  }
  form.addEventListener("input", () => keepDraft(name, Object.fromEntries(new FormData(form))));
}
