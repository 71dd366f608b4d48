// The patient view: ranks the cohort, and shows whoever is picked.
"use strict";

const picker = document.querySelector(".picker");
const cohort = embeddedData(picker);
const ranking = tables.get(picker.querySelector(".searchable"));
const fan = figures.get(picker.querySelector(".chart"));
const [outcomeChoice, horizonChoice] = picker.querySelectorAll("select");
const ids = ranking.cells[0];

function rank() {
  const { columns } = cohort.tables.fan;
  const [outcome, horizon] = [Number(outcomeChoice.value), cohort.horizons[horizonChoice.value]];
  const rowsAt = (months) =>
    [...columns.outcome.keys()].filter((row) => columns.outcome[row] === outcome && columns.horizon[row] === months);
  const { sign, decimals } = cohort.outcomes[outcome];
  const shown = [
    [rowsAt(0).map((row) => columns.course[row]), (value) => points(value, decimals), sign],
    [rowsAt(horizon).map((row) => columns.rise[row]), (value) => change(value, decimals), sign],
    [rowsAt(horizon).map((row) => columns.p_worse[row]), percent, 1],
  ];
  // Whichever way a scale runs, the worst rank highest.
  shown.forEach(([values, format, worse], index) => {
    const lowest = values.reduce((least, value) => Math.min(least, worse * value), 0);
    ranking.cells[index + 1] = values.map(format);
    ranking.ranks[index + 1] = values.map((value) => (value === null ? 0 : worse * value - lowest + 1));
  });
  ranking.headings[2].firstElementChild.textContent = sign > 0 ? "Rise" : "Change";
  ranking.order.sort((a, b) => a - b);
  ranking.sort(ranking.ranks[2].some(Boolean) ? 2 : 3, -1);
}

function pick(patient) {
  const hadFocus = ranking.element.querySelector("tbody").contains(document.activeElement);
  fan.heading[0] = picker.querySelector("article h2").textContent = `Patient ${ids[patient]}`;
  fan.element.dataset.name = `patient-${ids[patient]}`;
  showOutlook(picker.querySelector("article"), fan, cohort, patient);
  ranking.choose(patient);
  if (hadFocus) ranking.element.querySelector("tr.chosen")?.focus();
  remember();
}

// The address names the patient by row, so that no id enters the browser's history. A notebook's frame has no address.
function remember() {
  const choice = { outcome: outcomeChoice.value, horizon: horizonChoice.value, row: ranking.chosen };
  if (location.protocol !== "about:") history.replaceState(null, "", `#${new URLSearchParams(choice)}`);
}

function recall() {
  const address = new URLSearchParams(location.hash.slice(1));
  const chosen = (name, choices, usual) => (Object.keys(choices).includes(address.get(name)) ? Number(address.get(name)) : usual);
  outcomeChoice.value = chosen("outcome", cohort.outcomes, cohort.opening.outcome);
  horizonChoice.value = chosen("horizon", cohort.horizons, cohort.horizons.indexOf(cohort.opening.horizon));
  rank();
  pick(chosen("row", ids, cohort.opening.patient));
}

function pickFirst() {
  pick(ranking.found[0] ?? ranking.chosen);
}

function step(by) {
  const next = ranking.found[ranking.found.indexOf(ranking.chosen) + by];
  if (next !== undefined) pick(next);
}

function pickFromList(patient) {
  pick(patient);
  picker.querySelector("article .heading").scrollIntoView({ block: "nearest" });
}

// Only a whole id opens a patient: 555 must never open 15551.
function pickTyped(text) {
  const exact = ranking.found.find((row) => ids[row].toLowerCase() === text.toLowerCase());
  if (exact !== undefined) pickFromList(exact);
  else if (text) ranking.element.querySelector("[role=status]").textContent = `No patient has the id ${text}`;
}

ranking.element.querySelector("tbody").addEventListener("click", (event) => {
  const line = event.target.closest("tr");
  if (line) pickFromList(Number(line.dataset.row));
});
ranking.element.addEventListener("keydown", (event) => {
  const row = event.target.dataset.row;
  if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    if (row) ranking.chosen = Number(row);
    step(event.key === "ArrowDown" ? 1 : -1);
  } else if (row && (event.key === "Enter" || event.key === " ")) pickFromList(Number(row));
  else if (event.key === "Enter" && event.target.matches("input")) pickTyped(event.target.value.trim());
  else return;
  event.preventDefault();
});
ranking.element.querySelector("thead").addEventListener("click", pickFirst);
for (const button of picker.querySelectorAll("[data-step]")) {
  button.addEventListener("click", () => step(Number(button.dataset.step)));
}
picker.querySelector("[data-print]").addEventListener("click", () => print());
for (const choice of [outcomeChoice, horizonChoice]) {
  choice.addEventListener("change", () => {
    rank();
    pickFirst();
  });
}
addEventListener("hashchange", recall);

// Above the patient, a long list would push them off a small screen.
if (!matchMedia("(min-width: 1000px)").matches) ranking.step = 5;
ranking.selectable = true;
ranking.searchIn([ids]);
recall();
