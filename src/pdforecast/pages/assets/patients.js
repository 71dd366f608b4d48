// The patient view: ranks the cohort, and shows whoever is picked.
"use strict";

const picker = document.querySelector(".picker");
const cohort = embeddedData(picker);
const ranking = tables.get(picker.querySelector(".searchable"));
const fan = figures.get(picker.querySelector(".chart"));
const [outcomeChoice, horizonChoice] = picker.querySelectorAll("select");
const ids = ranking.cells[0];

const points = (value, digits) => (value === null ? "–" : digits ? value.toFixed(digits) : String(value));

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
  const formats = { last: (value) => points(value), mean: (value) => points(value, 1), p_worse: percent };
  Object.entries(formats).forEach(([name, format], index) => {
    const values = rows.map((row) => columns[name][row]);
    ranking.cells[index + 1] = values.map(format);
    ranking.ranks[index + 1] = values.map((value) => (value === null ? 0 : value + 1));
  });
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
  cohort.outcomes.forEach(({ label, threshold }, code) => {
    const own = rows.filter((row) => row.outcome === code && cohort.tabulated.includes(row.horizon));
    const forecasts = own.map(({ mean, lower, upper }) => `${points(mean, 1)} (${lower}–${upper})`);
    scores.append(tableLine(label, points(own[0].last), ...forecasts));
    const line = tableLine(label, `≥ ${threshold}`, ...own.map((row) => percent(row.p_worse)));
    own.forEach((row, index) => line.cells[index + 2].classList.toggle("likely", row.p_worse >= 0.5));
    chances.append(line);
  });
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
