// What was understood of the files, or the question at which reading stopped.

import { bind, draft, fill, remember } from "./draft.js";
import { button, element, slots } from "./elements.js";
import { change, isRunning, watch } from "./holdings.js";
import { progressOf, showProgress } from "./progress.js";
import { control, problemWithQuestions, withAnswers } from "./questions.js";

const section = document.getElementById("reading");
const form = section.querySelector("form");
const { outcome, questions, answers } = slots(section);
const OR_CORRECT = "You can also correct the file and drop it in again, or change how it is read below.";
let shown;

export function read() {
  showAnswers();
  change("POST", "reading", draft.reading).catch((error) => outcome.replaceChildren(...problemWithQuestions(error, answer)));
}

export function answer(given) {
  fill(form, Object.assign(draft.reading, withAnswers(draft.reading, given)));
  remember();
  section.querySelector("h2").focus();
  read();
}

export function forgetAnswers() {
  for (const name of Object.keys(draft.reading)) delete draft.reading[name];
  form.reset();
  showAnswers();
  remember();
}

function showAnswers() {
  const given = [...form.elements].filter(({ value }) => value.trim());
  const said = given.map((each) => `${each.labels[0].textContent}: ${each.selectedOptions?.[0].text ?? each.value}`);
  answers.textContent = said.length ? `(${said.join("; ")})` : "";
}

function show(job) {
  const views = {
    running: () => [progressOf(job)],
    cancelled: () => [element("p", {}, "Reading was cancelled."), button("Read again", read)],
    failed: () => [...problemWithQuestions(job.error, answer), element("p", { className: "hint" }, OR_CORRECT)],
    done: () => [element("div", { innerHTML: job.preview.html })], // from the server's templates, which escape all text
  };
  outcome.replaceChildren(...(job ? views[job.status]() : []));
  if (isRunning(job)) return;
  questions.replaceChildren(...(job?.preview?.questions ?? []).map((each) => control(each, answer)));
  section.querySelector(".simulated").hidden = !job?.preview?.simulated;
}

watch(({ files, reading }) => {
  section.hidden = !files.length;
  if (shown !== `${reading?.key} ${reading?.status}`) show(reading);
  shown = `${reading?.key} ${reading?.status}`;
  outcome.ariaBusy = isRunning(reading);
  if (isRunning(reading)) showProgress(outcome, reading, "Reading");
});
bind(form, draft.reading);
form.addEventListener("change", read);
showAnswers();
