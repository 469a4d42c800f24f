// Going to steps and quotes, and the keyboard. Every page can be read without it.
// A run's text is only ever read here as text, and is never put back into the page as markup.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const shown = (selector) => all(selector).filter((element) => !element.closest("[hidden]"));
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const inFile = document.querySelector("[data-page][id]") !== null;
const shortcuts = {};
const COVERED = { top: 64, bottom: 96 }; // By the bars that stick to the window's edges.

// Steps

// A place is a step's number, "task" or "instructions".
const stepAt = (place, root) => all(".step", root).find(({ dataset }) => (dataset.number ?? dataset.part) === place);

function markOf(step, words) {
  return all("mark", step).find(({ textContent }) => textContent.includes(words)) ??
    all("mark", step).find(({ textContent }) => words.includes(textContent));
}

function select(step) {
  const run = step.closest(".run");
  const number = Number(step.dataset.number);
  for (const element of all(".selected", run)) element.classList.remove("selected");
  step.classList.add("selected");
  const holds = ({ dataset }) => Number(dataset.first) <= number && number <= Number(dataset.last);
  all(".cell[href]", run).find(holds)?.classList.add("selected");
  run.querySelector(`.route a[data-step="${number}"]`)?.classList.add("selected");
  step.dispatchEvent(new Event("step-selected", { bubbles: true }));
}

function selectWithAddress(step) {
  select(step);
  const link = step.querySelector(".meta [data-step]");
  if (link) history.replaceState(null, "", link.getAttribute("href"));
}

function openStep(step, words) {
  if (inFile) showPart(step);
  if (step.hidden) showAgain(step);
  step.open = true;
  step.scrollIntoView({ block: "start" });
  select(step);
  step.querySelector("summary").focus({ preventScroll: true });
  scrollToMarks(step);
  const mark = (words && markOf(step, words)) || step.querySelector("mark");
  if (mark) reveal(mark, mark.closest(".passage"));
}

// Brings an element or a range into view, in its passage and in the window.
function reveal(words, passage) {
  const box = () => words.getBoundingClientRect();
  passage.scrollTop += box().top - passage.getBoundingClientRect().top - passage.clientHeight / 3;
  passage.dataset.placed = "";
  if (box().top < COVERED.top || box().bottom > innerHeight - COVERED.bottom) scrollBy(0, box().top - innerHeight / 3);
}

function scrollToMarks(step) {
  for (const passage of all(".passage:not([data-placed])", step)) {
    const mark = passage.querySelector("mark");
    if (mark?.offsetTop > passage.clientHeight * 0.8) passage.scrollTop = mark.offsetTop - passage.clientHeight / 3;
  }
}

function move(by, selector) {
  const rows = shown(".step, .runs tbody tr");
  const at = rows.findIndex((row) => row.matches(".selected, tr:focus-within"));
  const ahead = by > 0 ? rows.slice(at + 1) : rows.slice(0, at < 0 ? undefined : at).reverse();
  const next = ahead.find((row) => row.matches(selector) && !row.matches(".outside"));
  next?.querySelector("summary, a")?.focus();
  next?.querySelector("summary, a")?.scrollIntoView({ block: "nearest" });
}

// Wiring

document.addEventListener("click", (event) => {
  const link = event.target.closest(".run a[data-step]");
  const step = link && stepAt(link.dataset.step, link.closest(".run"));
  if (!step || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const words = link.dataset.quote;
  if (words && !inFile && !markOf(step, words)) return; // The server marks them.
  event.preventDefault();
  history.pushState(null, "", link.getAttribute("href"));
  openStep(step, words);
});

document.addEventListener("focusin", ({ target }) => {
  const step = target.closest(".step:not(.selected)");
  if (step) selectWithAddress(step);
});

document.addEventListener("toggle", ({ target }) => target.open && scrollToMarks(target), true);

document.addEventListener("keydown", (event) => {
  if (event.metaKey || (event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph")) return;
  if (event.target.matches("input, select")) {
    if (event.key !== "Escape" || event.isComposing || keys.open) return;
    event.preventDefault(); // A search field would be emptied, while what it found stayed.
    event.target.blur();
  } else if (keysOn.checked && !keys.open && Object.hasOwn(shortcuts, event.key)) {
    event.preventDefault();
    shortcuts[event.key](event);
  }
});

const keys = document.getElementById("keys");
const keysOn = document.getElementById("keys-on");
const showKeys = Object.assign(document.getElementById("show-keys"), { hidden: false });
showKeys.addEventListener("click", () => keys.showModal());
const ranked = (rank) => () => shown(".rank a")[rank]?.click();
Object.assign(shortcuts, {
  "j": () => move(1, "*"),
  "k": () => move(-1, "*"),
  "]": () => move(1, ".telling"),
  "[": () => move(-1, ".telling"),
  "1": ranked(0),
  "2": ranked(1),
  "3": ranked(2),
  "f": () => shown(".fold")[0]?.click(),
  "/": () => shown("input[type=search]")[0]?.focus(),
  ".": () => shown(".hits [value='1']")[0]?.click(),
  ",": () => shown(".hits [value='-1']")[0]?.click(),
  "?": () => keys.showModal(),
});
