// One patient: whatever is typed goes to the server, and only its latest answer is shown.

import { bind, draft, fill, remember } from "./draft.js";
import { element, onButtons, onFiles, saveAs, slots, wrong } from "./elements.js";
import { Forecast, frameFor } from "./forecast.js";
import { Grid } from "./grid.js";
import { choose, offerModels } from "./models.js";
import { byPlace, isTable, readFile, readWithHeader } from "./pasting.js";
import { control } from "./questions.js";
import { ask, latestOnly, request } from "./server.js";

const PAUSE_MILLISECONDS = 800; // before a cell that is still being typed is called wrong
const MOST_LISTED = 3;

const view = document.getElementById("patient");
const form = view.querySelector("form");
const mistakes = form.querySelector(".mistakes");
const { read, remark } = slots(form);
const patient = draft.patient;
const forecast = new Forecast(view.querySelector(".forecast"));
const grid = new Grid(form.querySelector(".grid"), patient.rows, edited);
let columnsFor;
let pause;

const update = latestOnly(async (overtaken) => {
  try {
    await showColumns();
    const answer = grid.filled ? await ask("POST", "patient/forecast", patient) : {};
    const frame = answer.outlook && (await frameFor(patient, answer.outlook.state));
    if (!overtaken()) await showAnswer(answer, frame);
  } catch (error) {
    if (!overtaken()) showAnswer({ problem: error.message });
  }
  if (!overtaken()) forecast.busy = false;
});

function edited() {
  clearTimeout(pause);
  if (!grid.filled) Object.assign(patient, { simulated: false });
  forecast.busy = true;
  read.textContent = "";
  remember();
  update();
}

async function showColumns() {
  const { model } = patient;
  if (columnsFor === model) return;
  const about = await ask("GET", `models/${model}`);
  grid.showColumns(about.columns);
  remark.textContent = about.remark;
  columnsFor = model;
}

// While the first visit is being typed, so that no change of state has to wait for its chart.
async function prepareCharts() {
  for (const state of ["off", "", "on"]) {
    await frameFor(patient, state);
    if (forecast.section.ariaBusy === "true") await update();
  }
}

async function showAnswer({ outlook, cells = [], problem = "", questions = [] }, frame) {
  const marked = cells.map((cell) => ({ ...cell, control: grid.controlNamed(cell.row, cell.column) }));
  const mark = () => showMistakes(marked, problem, questions);
  const isUnfinished = ({ control }) => control === document.activeElement && control.ariaInvalid !== "true";
  if (marked.some(isUnfinished)) pause = setTimeout(mark, PAUSE_MILLISECONDS);
  else mark();
  form.elements.date_order.parentElement.hidden = !patient.date_order;
  if (outlook) await forecast.show(outlook, frame, patient.name?.trim());
  else if (cells.length || problem) forecast.enter("withheld", "No forecast until the visits can be read.");
  else forecast.enter("empty");
}

function showMistakes(cells, problem, questions) {
  for (const each of form.querySelectorAll("[aria-invalid]")) {
    each.removeAttribute("aria-invalid");
    each.removeAttribute("title");
  }
  for (const cell of cells) Object.assign(cell.control ?? form.elements.name, { ariaInvalid: "true", title: cell.problem });
  const lines = cells.slice(0, MOST_LISTED).map((cell) => wrong(`Row ${cell.row}: ${cell.problem}`));
  const more = cells.length > MOST_LISTED && element("p", { className: "hint" }, `${cells.length - MOST_LISTED} more are marked.`);
  const answer = ({ date_order: [order] }) => {
    choose(form.elements.date_order, order);
    grid.control({ row: 0, column: 0 }).focus();
  };
  mistakes.replaceChildren(...[problem && wrong(problem), ...lines, more].filter(Boolean), ...questions.map((each) => control(each, answer)));
}

// For what fails without changing the visits.
function showError(error) {
  mistakes.querySelector(".passing")?.remove();
  mistakes.prepend(wrong(error.message, { className: "note wrong passing" }));
}

function showTable({ rows, name = "", simulated = false, remark = "" }) {
  Object.assign(patient, { name, simulated, date_order: "" });
  fill(form, patient);
  grid.replace(rows);
  read.textContent = remark;
}

async function showExample() {
  if (grid.filled && !patient.simulated && !confirm("Replace these visits with the example?")) return;
  const file = await (await fetch("/app/example.csv")).blob();
  showTable({ ...(await readFile(patient.model, file, "example.csv")), remark: "This patient is made up." });
  view.querySelector("[data-do=example]").focus({ preventScroll: true });
}

function clear() {
  if (grid.filled && !patient.simulated && !confirm("Clear these visits?")) return;
  showTable({ rows: [] });
  grid.control({ row: 0, column: 0 }).focus();
}

async function paste(text, start) {
  const table = await readFile(patient.model, new Blob([text]), "pasted.txt");
  if (!table.rows) return grid.paste(byPlace(text, grid.columns.slice(start.column)), start);
  if (!table.whole) {
    grid.paste(table.rows, start);
    read.textContent = table.remark;
    return;
  }
  if (grid.filled && !patient.simulated && !confirm("Replace these visits with the pasted table?")) return;
  showTable(table);
  grid.control({ row: 0, column: 0 }).focus();
}

async function download() {
  const response = await request("patient/visits", { method: "POST", body: JSON.stringify(patient) });
  saveAs("visits.csv", await response.blob());
}

const open = async ([file]) => showTable(await readWithHeader(patient.model, file));
const reporting = (action) => (...given) => action(...given).catch(showError);

document.addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text/plain");
  if (view.hidden || !isTable(text) || document.activeElement === form.elements.name) return;
  event.preventDefault();
  const firstBlank = { row: grid.filled ? patient.rows.findLastIndex((row) => Object.values(row).some(Boolean)) + 1 : 0, column: 0 };
  reporting(paste)(text, grid.placeOf(document.activeElement) ?? firstBlank);
});
view.addEventListener("drop", ({ dataTransfer: { files } }) => files.length && reporting(open)(files));
onButtons(view, { example: reporting(showExample), clear, download: reporting(download), print: () => print() });
onFiles(form, "visits", reporting(open));
offerModels(form.querySelector(".model-picker"), showError);
for (const name of ["model", "state", "horizons"]) patient[name] ??= form.elements[name].value;
bind(form, patient, edited);
update().then(prepareCharts).catch(console.warn);

export function useModel(key) {
  choose(form.elements.model, key);
  location.hash = view.id;
}
