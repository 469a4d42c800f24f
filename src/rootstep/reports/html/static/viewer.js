// What only the served pages do: addresses, filters, copying a brief, and news of the store and the server.
"use strict";

const LOOK_EVERY_MS = 2000;
const AWAIT_MODEL_MS = 500;

keysOn.checked = localStorage.getItem("shortcuts") !== "off";
keysOn.addEventListener("change", () => localStorage.setItem("shortcuts", keysOn.checked ? "on" : "off"));

// Addresses

function followAddress() {
  const given = new URLSearchParams(location.search);
  const named = all(".step[data-id]").find(({ dataset }) => decodeURIComponent(dataset.id) === given.get("step"));
  const step = named ?? stepAt(given.get("at"), document);
  if (step) openStep(step, given.get("words"));
}

document.fonts.ready.then(() => {
  all(".step[open]").forEach(scrollToMarks);
  followAddress();
});
addEventListener("popstate", followAddress);

// Filters

for (const form of all("form[data-applies]")) {
  for (const choice of all("select", form)) choice.addEventListener("change", () => form.requestSubmit());
  // A day that is being typed changes with each digit, so it waits for Enter. One that is picked does not.
  for (const day of all("[type=date]", form)) {
    let typed = false;
    day.addEventListener("keydown", () => (typed = true));
    day.addEventListener("pointerdown", () => (typed = false));
    day.addEventListener("change", () => typed || form.requestSubmit());
    day.addEventListener("blur", () => day.value === day.defaultValue || form.requestSubmit());
  }
}
// After Back, a browser would show the choice that led away from this page.
addEventListener("pageshow", ({ persisted }) => persisted && document.querySelector("main > form.tools")?.reset());

const toRuns = document.querySelector('.top nav a[href="/runs"]');
if (location.pathname === "/runs") sessionStorage.setItem("list", location.search);
else if (document.querySelector(".run")) toRuns.search = sessionStorage.getItem("list") ?? "";

// A fix brief. Where there is no clipboard, its link opens it.

for (const link of navigator.clipboard ? all("a.copies") : []) {
  link.addEventListener("click", async (event) => {
    event.preventDefault();
    link.textContent = "Copying…";
    const brief = fetch(link.href).then(async (answer) => {
      if (!answer.ok) throw new Error(answer.statusText);
      return new Blob([await answer.text()], { type: "text/plain" });
    });
    // The brief may take a while, and the right to copy lasts only a moment after the click.
    await navigator.clipboard.write([new ClipboardItem({ "text/plain": brief })]).then(
      () => (link.textContent = "Copied"),
      () => location.assign(link.href),
    );
    setTimeout(() => (link.textContent = "Copy fix brief"), LOOK_EVERY_MS);
  });
}

// News. A page that someone is using is never replaced under them, unless they wait for a model's answer.

for (const form of all(".asking form")) {
  form.addEventListener("submit", () => (form.querySelector("button").disabled = true));
}

const news = document.querySelector("[data-stamp]");
if (news) {
  const awaited = document.querySelector(".asking [aria-busy]") !== null;
  let used = !("reloads" in news.dataset);
  for (const type of ["keydown", "input", "pointerdown", "wheel"]) addEventListener(type, () => (used = true));
  news.querySelector("button").addEventListener("click", () => location.reload());
  const look = async () => {
    const answer = await fetch(news.dataset.address).catch(() => null);
    const stamp = answer?.ok && (await answer.text());
    document.querySelector(".stopped").hidden = Boolean(stamp);
    news.hidden = !stamp || stamp === news.dataset.stamp;
    if (!news.hidden && (awaited ? !document.activeElement.matches("input") : !used)) location.reload();
  };
  const watch = async () => {
    try {
      if (!document.hidden) await look();
    } finally {
      setTimeout(watch, awaited ? AWAIT_MODEL_MS : LOOK_EVERY_MS);
    }
  };
  setTimeout(watch, awaited ? AWAIT_MODEL_MS : LOOK_EVERY_MS);
}
