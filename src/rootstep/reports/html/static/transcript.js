// Folding and searching a transcript.
"use strict";

const MOST_HITS = 5000;
const TYPING_PAUSE_MS = 250;
const pressed = (button) => button?.getAttribute("aria-pressed") === "true";
const queryOf = (transcript) => transcript.querySelector("input").value;

// Folding

function filterSteps(transcript, kept) {
  const query = queryOf(transcript);
  const folded = pressed(transcript.querySelector(".fold"));
  const isFound = (row) => !("whole" in transcript.dataset) || !hitsIn(row, query).next().done;
  for (const fold of all("button.between", transcript)) fold.remove();
  const rows = all(".step, .lost", transcript);
  for (const row of rows) row.hidden = query ? !isFound(row) : folded && !row.matches(".telling") && row !== kept;
  if (folded && !query) addFolds(rows);
}

function addFolds(rows) {
  let stretch = [];
  for (const row of rows.filter((row) => row.dataset.number)) {
    if (!row.hidden) continue;
    stretch.push(row);
    if (row.nextElementSibling?.hidden) continue;
    const hidden = stretch;
    const fold = Object.assign(document.createElement("button"), { className: "between", type: "button" });
    fold.textContent = `${counted(hidden.length, "step")} folded`;
    fold.addEventListener("click", () => {
      for (const step of hidden) step.hidden = false;
      hidden[0].querySelector("summary").focus();
      fold.remove();
    });
    row.after(fold);
    stretch = [];
  }
}

// The step that one is reading stays where it is in the window: the selected one, or else the first in view.
function keepingPlace(transcript, change) {
  const box = (step) => step.getBoundingClientRect();
  const inView = all(".step:not([hidden])", transcript).filter(
    (step) => box(step).bottom > COVERED.top && box(step).top < innerHeight,
  );
  const isReading = box(transcript).top < 0;
  const place = inView.find((step) => step.matches(".selected")) ?? (isReading ? inView[0] : undefined);
  const top = place && box(place).top;
  change(place);
  if (place) scrollBy(0, box(place).top - top);
}

// Search

// Each place in a step at which the query stands. It may run from plain text into a mark.
function* hitsIn(step, query, parts = ".passage") {
  const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "giu");
  for (const passage of all(parts, step)) {
    for (const { index, 0: words } of passage.textContent.matchAll(pattern)) {
      yield { step, passage, range: () => rangeIn(passage, index, index + words.length) };
    }
  }
}

function rangeIn(passage, start, end) {
  const range = new Range();
  const walker = document.createTreeWalker(passage, NodeFilter.SHOW_TEXT);
  for (let node, at = 0; at < end && (node = walker.nextNode()); at += node.length) {
    if (at <= start && start < at + node.length) range.setStart(node, start - at);
    if (end <= at + node.length) range.setEnd(node, end - at);
  }
  return range;
}

function showHits(transcript) {
  const query = queryOf(transcript);
  const found = query ? all(".step:not([hidden])", transcript) : [];
  const hits = [];
  for (const step of found) {
    for (const hit of hitsIn(step, query)) if (hits.length < MOST_HITS) hits.push(hit); else break;
  }
  Object.assign(transcript, { hits, hitAt: -1 });
  if ("whole" in transcript.dataset) {
    transcript.querySelector(".found").textContent = query && `${counted(found.length, "step")} found`;
  }
  transcript.querySelector(".hits").hidden = !hits.length;
  transcript.querySelector(".hits span").textContent = counted(hits.length, "hit");
  const inGists = found.slice(0, MOST_HITS).flatMap((step) => [...hitsIn(step, query, ".gist")]);
  CSS.highlights?.set("found", new Highlight(...[...hits, ...inGists].map((hit) => hit.range())));
  CSS.highlights?.delete("current");
}

function nextHit(transcript, by) {
  const { hits, hitAt } = transcript;
  if (!hits.length) return;
  const further = by > 0 && hitAt === hits.length - 1 && transcript.querySelector(".further a");
  if (further) return further.click();
  transcript.hitAt = (Math.max(hitAt + by, -1) + hits.length) % hits.length;
  const { step, passage, range } = hits[transcript.hitAt];
  step.open = true;
  reveal(range(), passage);
  CSS.highlights?.set("current", new Highlight(range()));
  transcript.querySelector(".hits span").textContent = `${transcript.hitAt + 1} of ${counted(hits.length, "hit")}`;
  selectWithAddress(step);
}

// Where the page does not hold all of the text, the server searches, and sends the steps as it would a page.
async function search(transcript) {
  const query = queryOf(transcript);
  if (query === transcript.searched) return;
  if (!("whole" in transcript.dataset)) {
    const form = transcript.querySelector("form");
    const asked = new URLSearchParams(new FormData(form));
    const step = new URLSearchParams(location.search).get("step");
    if (step && !query) asked.set("step", step);
    const html = await fetch(`${form.action.split("?")[0]}?${asked}`).then((answer) => answer.text(), () => "");
    if (query !== queryOf(transcript) || query === transcript.searched) return;
    const sent = new DOMParser().parseFromString(html, "text/html").querySelector(".transcript");
    if (!sent) return void (form.querySelector(".found").textContent = "The search failed");
    for (const part of [".steps", ".found"]) transcript.querySelector(part).replaceWith(sent.querySelector(part));
  }
  transcript.searched = query;
  filterSteps(transcript);
  showHits(transcript);
}

function showAgain(step) {
  const transcript = step.closest(".transcript");
  transcript.searched = transcript.querySelector("input").value = "";
  filterSteps(transcript, step);
  showHits(transcript);
}

for (const transcript of all(".transcript")) {
  const form = transcript.querySelector("form");
  const onward = (by) => search(transcript).then(() => nextHit(transcript, by));
  let typing;
  form.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(search, "whole" in transcript.dataset ? 0 : TYPING_PAUSE_MS, transcript);
  });
  form.elements.q.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    onward(event.shiftKey ? -1 : 1);
  });
  for (const button of all(".hits button", form)) button.addEventListener("click", () => onward(Number(button.value)));
  for (const button of all("[aria-pressed]", form)) {
    button.hidden = false;
    button.addEventListener("click", () => keepingPlace(transcript, (place) => {
      button.setAttribute("aria-pressed", !pressed(button));
      if (button.matches(".fold")) filterSteps(transcript, place);
      else for (const step of all(".step", transcript)) step.open = pressed(button);
    }));
  }
  transcript.searched = queryOf(transcript);
  showHits(transcript);
}
