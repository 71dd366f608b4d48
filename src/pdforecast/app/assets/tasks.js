// Choosing what to do with a cohort, and starting it.

import { bind, draft } from "./draft.js";
import { wrong } from "./elements.js";
import { change, holdings, isRunning, watch } from "./holdings.js";
import { choose, offerModels } from "./models.js";

const section = document.getElementById("tasks");
const choice = section.querySelector(".choice");
const forms = [...section.querySelectorAll("[data-task]")];
const mistakes = section.querySelector(".mistakes");

const showError = (error) => mistakes.replaceChildren(wrong(error.message));

function showForm() {
  mistakes.replaceChildren();
  for (const form of forms) form.hidden = form.dataset.task !== choice.elements.task.value;
}

async function start(form) {
  mistakes.replaceChildren();
  const options = Object.fromEntries(new FormData(form));
  await change("POST", "jobs", { task: form.dataset.task, options, reading: draft.reading });
  section.dispatchEvent(new CustomEvent("started", { bubbles: true, detail: holdings.jobs.at(-1).key }));
}

export function forecastWith(model) {
  const form = forms.find(({ dataset }) => dataset.task === "forecast");
  choice.querySelector("[value=forecast]").click();
  choose(form.elements.saved_model, model);
  form.requestSubmit();
}

// A saved model is used as it is, so the options of fitting do not apply.
function showWhatApplies({ elements: { saved_model, model, models, folds } }) {
  for (const control of [model, models, folds].filter(Boolean)) control.disabled = Boolean(saved_model?.value);
}

for (const form of forms) {
  for (const picker of form.querySelectorAll(".model-picker")) offerModels(picker, showError);
  bind(form, (draft.options[form.dataset.task] ??= {}), () => showWhatApplies(form));
  showWhatApplies(form);
  form.addEventListener("submit", () => start(form).catch(showError));
}
bind(choice, draft.choice, showForm);
showForm();
watch(({ reading, jobs }) => {
  section.hidden = reading?.status !== "done";
  for (const form of forms) form.querySelector(".primary").disabled = jobs.some(isRunning);
});
