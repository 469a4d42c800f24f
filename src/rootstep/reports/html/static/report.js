// A report file: one document, of which the fragment chooses a page and a tab.
"use strict";

function showPart(target) {
  const page = target.closest("[data-page]");
  const tab = target.closest("[data-tab]") ?? page.querySelector("[data-tab]");
  for (const other of all("[data-page]")) other.hidden = other !== page;
  document.body.classList.add("routed");
  for (const other of all("[data-tab]", page)) other.hidden = other !== tab;
  for (const link of [...all(".top nav a"), ...all(".tabs a", page)]) {
    if ([page.id, tab?.id].includes(link.hash.slice(1))) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
}

function followFragment() {
  const fragment = location.hash.slice(1);
  const [name, , place] = fragment.split("/");
  const page = document.getElementById(name);
  const named = document.getElementById(fragment) ?? (page && stepAt(place, page)) ?? page;
  if (named?.matches("main") && document.querySelector("[data-page][hidden], [data-tab][hidden]")) return;
  const target = named?.closest("[data-page]") ? named : document.querySelector("[data-page]");
  if (target.matches(".step")) return openStep(target);
  showPart(target);
  if (target.id === "runs") filterRuns(target);
  if (target.matches("[data-page]")) scrollTo(0, 0);
  else target.closest(".run").querySelector(".tabs").scrollIntoView();
  all(".step[open]", target).forEach(scrollToMarks);
}

function filterRuns(page) {
  const facet = location.hash.startsWith("#runs/") ? location.hash.slice("#runs/".length) : "";
  const words = page.querySelector("input").value.toLowerCase().split(/\s+/);
  const rows = all("tbody tr", page);
  for (const row of rows) {
    const text = row.textContent.toLowerCase();
    const inFacet = !facet || row.dataset.facets.split(" ").includes(facet);
    row.hidden = !inFacet || !words.every((word) => text.includes(word));
  }
  const leading = all("a[data-facet]").find((link) => facet && link.hash === location.hash);
  page.querySelector(".chosen").hidden = !facet;
  page.querySelector(".chosen span").textContent = leading?.dataset.facet ?? facet;
  page.querySelector(".found").textContent = counted(rows.filter((row) => !row.hidden).length, "run");
}

function sortRuns(heading) {
  const way = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", way > 0 ? "ascending" : "descending");
  const body = heading.closest("table").tBodies[0];
  const { compare } = new Intl.Collator("en", { numeric: true });
  const keyOf = (row) => row.cells[heading.cellIndex].textContent.trim().replaceAll(",", "");
  const keyed = [...body.rows].map((row) => [keyOf(row), row]);
  for (const [, row] of keyed.sort(([one], [other]) => way * compare(one, other))) body.append(row);
}

for (const button of all(".runs th button")) button.addEventListener("click", () => sortRuns(button.closest("th")));
document.getElementById("runs")?.addEventListener("input", ({ currentTarget }) => filterRuns(currentTarget));
addEventListener("hashchange", followFragment);
followFragment();
