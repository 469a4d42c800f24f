// Labelling a run. No answer is given to a run unseen, and no note is lost.
"use strict";

// Longer than a double click, whose second half would land on the next run's page.
const SEEN_AFTER_MS = 600;

// A note is a draft in this browser until the server has it.
const draftOf = (form) => `note ${new URL(form.action).pathname}`;

const undoing = document.querySelector("form.undo");
if (undoing) {
  localStorage.removeItem(draftOf(undoing));
  const address = new URL(location);
  for (const name of ["saved", "was"]) address.searchParams.delete(name);
  history.replaceState(null, "", address);
}

const answering = all("form.undo, .labelling form");
let arming;
function holdAnswers() {
  clearTimeout(arming);
  document.body.classList.remove("seen");
  arming = setTimeout(() => document.body.classList.add("seen"), SEEN_AFTER_MS);
}
addEventListener("pageshow", holdAnswers);

for (const form of answering) {
  form.addEventListener("submit", (event) => {
    if (!document.body.matches(".seen")) event.preventDefault();
    else if (form.elements.note.value) localStorage.setItem(draftOf(form), form.elements.note.value);
    holdAnswers();
  });
  for (const control of all("[aria-keyshortcuts]", form)) {
    // A key that is held down must not label run after run.
    shortcuts[control.getAttribute("aria-keyshortcuts")] = ({ repeat }) =>
      repeat || (control.matches("input") ? control.focus() : control.click());
  }
}

const labelling = document.querySelector(".labelling form");
if (labelling) {
  const { pick, note } = labelling.elements;
  const draft = draftOf(labelling);
  document.addEventListener("step-selected", ({ target: { dataset } }) => {
    pick.disabled = !dataset.id;
    pick.value = `step:${dataset.id}`;
    pick.querySelector("span").textContent = dataset.id ? `Pick step ${dataset.number}` : "Pick a step";
  });

  const saveNote = async () => {
    if (!("labelled" in labelling.dataset) || localStorage.getItem(draft) === null) return;
    const body = new URLSearchParams({ answer: "note", note: note.value });
    const answer = await fetch(labelling.action, { method: "POST", body, keepalive: true }).catch(() => null);
    if (answer?.ok && localStorage.getItem(draft) === body.get("note")) localStorage.removeItem(draft);
    labelling.querySelector("output").textContent = answer?.ok ? "Note saved" : "Note not saved";
  };
  note.addEventListener("input", () => localStorage.setItem(draft, note.value));
  note.addEventListener("blur", saveNote);
  addEventListener("pagehide", saveNote);
  note.value = localStorage.getItem(draft) ?? note.defaultValue;
  if (note.value === note.defaultValue) localStorage.removeItem(draft);
  else saveNote();

  // Enter would press the first button, and so give an answer that nobody chose.
  note.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    note.blur();
  });
}
