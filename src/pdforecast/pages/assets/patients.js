// The patient view: ranks the cohort, and shows whoever is picked.
"use strict";

const picker = document.querySelector(".picker");
const cohort = embeddedData(picker);
const ranking = tables.get(picker.querySelector(".searchable"));
const fan = figures.get(picker.querySelector(".chart"));
const [outcomeChoice, horizonChoice] = picker.querySelectorAll("select");
const ids = ranking.cells[0];

const points = (value, digits) => (value === null ? "–" : value.toFixed(digits).replace("-", "−"));
const score = (value, digits) => (value === null ? "–" : String(Number(value.toFixed(digits))).replace("-", "−"));

function percent(chance) {
  if (chance === null) return "–";
  return chance < 0.005 ? "<1%" : chance >= 0.995 ? ">99%" : `${Math.round(100 * chance)}%`;
}

function rowsOf(name, patient) {
  const { columns, starts } = cohort.tables[name];
  return Array.from({ length: starts[patient + 1] - starts[patient] }, (_, offset) =>
    Object.fromEntries(Object.entries(columns).map(([key, values]) => [key, values[starts[patient] + offset]])),
  );
}

function rank() {
  const { columns } = cohort.tables.fan;
  const [outcome, horizon] = [Number(outcomeChoice.value), Number(horizonChoice.value)];
  const rows = [...columns.outcome.keys()].filter(
    (row) => columns.outcome[row] === outcome && columns.horizon[row] === horizon,
  );
  // Without a threshold there is no chance, and the expected worsening ranks in its place.
  const { threshold, sign, decimals } = cohort.outcomes[outcome];
  const worsening = (row) => (columns.last[row] === null ? null : sign * (columns.mean[row] - columns.last[row]));
  const mean = (value) => points(value, decimals);
  const shown = [
    [(row) => columns.last[row], (value) => score(value, decimals)],
    [(row) => columns.mean[row], mean],
    threshold === null ? [worsening, mean] : [(row) => columns.p_worse[row], percent],
  ];
  shown.forEach(([valueOf, format], index) => {
    const values = rows.map(valueOf);
    const lowest = values.reduce((least, value) => Math.min(least, value), 0);
    ranking.cells[index + 1] = values.map(format);
    ranking.ranks[index + 1] = values.map((value) => (value === null ? 0 : value - lowest + 1));
  });
  picker.querySelector(".ranking h3").textContent =
    threshold === null ? "Expected worsening" : "Chance of meaningful worsening";
  const heading = ranking.element.querySelector("th:last-child");
  (heading.querySelector("button") ?? heading).textContent = threshold === null ? "Worse by" : "Chance";
  ranking.sort(3, -1);
}

function tableLine(label, ...figures) {
  const line = document.createElement("tr");
  line.insertCell().textContent = label;
  for (const textContent of figures) Object.assign(line.insertCell(), { textContent, className: "number" });
  return line;
}

function tabulate(rows) {
  const [scores, chances] = picker.querySelectorAll(".outlook tbody");
  scores.replaceChildren();
  chances.replaceChildren();
  cohort.outcomes.forEach(({ label, threshold, sign, decimals }, code) => {
    const own = rows.filter((row) => row.outcome === code && cohort.tabulated.includes(row.horizon));
    const interval = ({ lower, upper }) => `${score(lower, decimals)}${lower < 0 ? " to " : "–"}${score(upper, decimals)}`;
    const forecasts = own.map((row) => `${points(row.mean, decimals)} (${interval(row)})`);
    scores.append(tableLine(label, score(own[0].last, decimals), ...forecasts));
    if (threshold === null) return;
    const change = sign > 0 ? `≥ +${threshold}` : `≤ −${threshold}`;
    const line = tableLine(label, change, ...own.map((row) => percent(row.p_worse)));
    own.forEach((row, index) => line.cells[index + 2].classList.toggle("likely", row.p_worse >= 0.5));
    chances.append(line);
  });
  if (!chances.rows.length) chances.closest("figure").style.display = "none";
}

function pick(patient) {
  const datasets = { history: rowsOf("history", patient), fan: rowsOf("fan", patient) };
  picker.querySelector("article h2").textContent = `Patient ${ids[patient]}`;
  picker.querySelector(".summary").textContent = cohort.summaries[patient];
  picker.querySelector(".note").textContent = cohort.notes[patient];
  tabulate(datasets.fan);
  fan.element.dataset.name = `patient-${ids[patient]}`;
  fan.replace(datasets);
  ranking.choose(patient);
}

function step(by) {
  const next = ranking.found[ranking.found.indexOf(ranking.chosen) + by];
  if (next !== undefined) pick(next);
}

function pickFromList(patient) {
  pick(patient);
  picker.querySelector("article .heading").scrollIntoView({ block: "nearest" });
}

ranking.element.querySelector("tbody").addEventListener("click", (event) => {
  const line = event.target.closest("tr");
  if (line) pickFromList(Number(line.dataset.row));
});
ranking.element.querySelector("input").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && ranking.found.length) {
    const exact = ids.indexOf(event.target.value.trim());
    pickFromList(exact >= 0 ? exact : ranking.found[0]);
  } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    event.preventDefault();
    step(event.key === "ArrowDown" ? 1 : -1);
  }
});
for (const button of picker.querySelectorAll("[data-step]")) {
  button.addEventListener("click", () => step(Number(button.dataset.step)));
}
picker.querySelector("[data-print]").addEventListener("click", () => print());
for (const choice of [outcomeChoice, horizonChoice]) choice.addEventListener("change", rank);

outcomeChoice.value = cohort.opening.outcome;
horizonChoice.selectedIndex = cohort.horizons.indexOf(cohort.opening.horizon);
ranking.searchIn([ids]);
rank();
pick(cohort.opening.patient);
