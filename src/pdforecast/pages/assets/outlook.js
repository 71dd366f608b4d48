// Fills in one patient's summary, cautions, chart and tables, for the patient view and for the app.
"use strict";

const points = (value, digits) => (value === null ? "–" : Number(value.toFixed(digits)).toFixed(digits).replace("-", "−"));
const score = (value, digits) => (value === null ? "–" : String(Number(value.toFixed(digits))).replace("-", "−"));
const change = (value, digits) => (Number(value?.toFixed(digits)) > 0 ? "+" : "") + points(value, digits);

function percent(chance) {
  if (chance === null) return "–";
  return chance < 0.005 ? "<1%" : chance >= 0.995 ? ">99%" : `${Math.round(100 * chance)}%`;
}

function rowsOf(cohort, name, patient) {
  const { columns, starts } = cohort.tables[name];
  return Array.from({ length: starts[patient + 1] - starts[patient] }, (_, offset) =>
    Object.fromEntries(Object.entries(columns).map(([key, values]) => [key, values[starts[patient] + offset]])),
  );
}

function tableLine(label, ...figures) {
  const line = document.createElement("tr");
  line.insertCell().textContent = label;
  for (const textContent of figures) Object.assign(line.insertCell(), { textContent, className: "number" });
  return line;
}

function withInterval(middle, lower, upper, digits) {
  return `${points(middle, digits)} (${score(lower, digits)}${lower < 0 ? " to " : "–"}${score(upper, digits)})`;
}

function chanceLine(label, before, chances) {
  const line = tableLine(label, ...before, ...chances.map(percent));
  chances.forEach((chance, index) => line.cells[1 + before.length + index].classList.toggle("likely", chance >= 0.5));
  return line;
}

function outcomeLines(cohort, { label, threshold, sign, decimals }, [origin, ...rows], about) {
  const own = rows.filter((row) => cohort.tabulated.includes(row.horizon));
  const last = score(origin.last, decimals);
  const forecasts = own.map((row) => withInterval(row.mean, row.lower, row.upper, decimals));
  const level = withInterval(origin.course, origin.course_lower, origin.course_upper, decimals);
  const meaningful = sign > 0 ? `≥ +${threshold}` : `≤ −${threshold}`;
  const scores = tableLine(label, about ? `${last} (${about})` : last, ...forecasts);
  own.forEach((row, index) =>
    scores.cells[2 + index].append(" ", Object.assign(document.createElement("small"), { textContent: percent(row.p_inside) })),
  );
  return {
    scores,
    chances: threshold !== null && chanceLine(label, [meaningful], own.map((row) => row.p_worse)),
    course: origin.course !== null && tableLine(label, level, ...own.map((row) => change(row.rise, decimals))),
  };
}

function milestoneLine(cohort, { label, chances, met }, patient) {
  const own = cohort.tabulated.map((months) => chances[patient][cohort.horizons.indexOf(months)]);
  return { milestones: met[patient] ? tableLine(label, ...own.map(() => "met")) : chanceLine(label, [], own) };
}

function tabulate(article, cohort, rows, patient) {
  const lines = [
    ...cohort.outcomes.map((outcome, code) =>
      outcomeLines(cohort, outcome, rows.filter((row) => row.outcome === code), cohort.lasts[patient][code]),
    ),
    ...cohort.milestones.map((milestone) => milestoneLine(cohort, milestone, patient)),
  ];
  for (const table of article.querySelectorAll("[data-table]")) {
    const own = lines.map((each) => each[table.dataset.table]).filter(Boolean);
    table.querySelector("tbody").replaceChildren(...own);
    table.hidden = !own.length;
  }
}

function showOutlook(article, fan, cohort, patient) {
  const datasets = { history: rowsOf(cohort, "history", patient), fan: rowsOf(cohort, "fan", patient) };
  article.querySelector(".summary").textContent = cohort.summaries[patient];
  article.querySelector(".summary + .note").textContent = cohort.notes[patient];
  tabulate(article, cohort, datasets.fan, patient);
  fan.replace(datasets);
}
