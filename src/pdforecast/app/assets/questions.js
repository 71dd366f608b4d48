// The server's questions as controls. Each hands `answer` the reading options that it would add.

import { button, element, wrong } from "./elements.js";

const MOST_BUTTONS = 6;
const LISTS = ["missing", "ignore", "columns", "events"];
let fields = 0;

// Commas and equals signs separate an option's entries, and the readers compare names without them.
const bare = (name) => name.replace(/[,=]/g, " ");

// The options with those answers in them. An entry of a list replaces any earlier one about the same thing.
export function withAnswers(options, answers) {
  const subject = (entry) => entry.split("=")[0].trim();
  const merged = Object.entries(answers).map(([name, entries]) => {
    const earlier = LISTS.includes(name) ? (options[name] ?? "").split(",").filter((entry) => entry.trim()) : [];
    const kept = earlier.filter((entry) => !entries.map(subject).includes(subject(entry)));
    return [name, [...kept, ...entries].join(",")];
  });
  return Object.fromEntries(merged);
}

function labelled(label, control) {
  control.id = `question-${(fields += 1)}`;
  return element("div", { className: "field" }, element("label", { htmlFor: control.id }, label), control);
}

function list(values) {
  return element("select", {}, new Option("–", ""), ...values.map(({ value, label }) => new Option(label, value)));
}

const number = () => element("input", { type: "number", step: "any" });

// Labelled controls and a button. `read` gives their answers, or nothing while they are incomplete.
function filledIn(controls, read, answer) {
  const submit = button("Go on", () => answer(read()), { className: "primary", disabled: true });
  const grid = element("div", { className: "fields" }, ...controls.map((each) => labelled(...each)));
  grid.addEventListener("input", () => (submit.disabled = !read()));
  grid.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("input") && submit.click());
  return [grid, submit];
}

function pairs({ option, keys, values }, answer) {
  const controls = keys.map(({ label }) => [label, values.length ? list(values) : number()]);
  const read = () => {
    const entries = controls.flatMap(([, { value }], at) => (value ? [`${bare(keys[at].value)}=${bare(value)}`] : []));
    return entries.length > 0 && { [option]: entries };
  };
  return filledIn(controls, read, answer);
}

function scale({ keys, values }, answer) {
  const [known, column, best, worst] = [list(keys), list(values), number(), number()];
  const read = () => {
    if (known.value) return { outcome: [known.value], ...(column.value && { columns: [`${known.value}=${bare(column.value)}`] }) };
    return column.value && best.value && worst.value && { outcome: [`${bare(column.value)}:${best.value}:${worst.value}`] };
  };
  const own = [["Its column", column], ["Best score, if not listed", best], ["Worst score, if not listed", worst]];
  return filledIn([["The scale", known], ...(values.length ? own : [])], read, answer);
}

function oneOf({ option, values }, answer) {
  const chosen = (value) => value && { [option]: [LISTS.includes(option) ? bare(value) : value] };
  if (values.length > MOST_BUTTONS) {
    const select = list(values);
    return filledIn([["Choose one", select]], () => chosen(select.value), answer);
  }
  return [element("div", { className: "actions" }, ...values.map(({ value, label }) => button(label, () => answer(chosen(value)))))];
}

const anotherFile = () => [button("Add the table…", () => document.querySelector("[data-file=files]").click())];

export function control(question, answer) {
  const build = { outcome: scale, sample_sheet: anotherFile }[question.option] ?? (question.keys.length ? pairs : oneOf);
  const legend = question.prompt && element("legend", {}, question.prompt);
  return element("div", { className: "question" }, element("fieldset", {}, legend, ...build(question, answer)));
}

export function problemWithQuestions({ problem, message, questions = [] }, answer) {
  return [wrong(problem ?? message), ...questions.map((question) => control(question, answer))];
}
