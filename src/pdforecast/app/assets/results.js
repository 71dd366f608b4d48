// The tab's jobs, and the chosen one's progress, problem or result.

import { draft, remember } from "./draft.js";
import { button, element, slots } from "./elements.js";
import { change, holdings, isRunning, watch } from "./holdings.js";
import { useModel } from "./patient.js";
import { progressOf, showProgress } from "./progress.js";
import { problemWithQuestions } from "./questions.js";
import { answer } from "./reading.js";
import { addressOf } from "./server.js";
import { forecastWith } from "./tasks.js";

const REPORT = "report.html";
const section = document.getElementById("results");
const heading = section.querySelector("h2");
const history = section.querySelector(".history");
const { result } = slots(section);
let shown;
let listed;

const outputOf = (job, name) => addressOf(`jobs/${job.key}/outputs/${name}`);

// The frame grows to its report, so that only the page scrolls.
function report(job) {
  const frame = element("iframe", { src: outputOf(job, REPORT), title: `Report: ${job.title}` });
  frame.addEventListener("load", () => {
    const page = frame.contentDocument.documentElement;
    const fit = () => page.offsetHeight && (frame.style.height = `${page.offsetHeight + 4}px`);
    new frame.contentWindow.ResizeObserver(() => requestAnimationFrame(fit)).observe(page);
  });
  return frame;
}

function command(job) {
  const beside = `To repeat it in a terminal, run this in the folder that holds ${job.data}`;
  const gathered = job.data === "data" ? ", which is a folder with all these files" : "";
  return [element("p", { className: "hint" }, `${beside}${gathered}, and any model that it names.`), element("pre", { className: "command" }, job.command)];
}

function actions(job, ...others) {
  const discard = button("Discard", () => change("DELETE", `jobs/${job.key}`).then(() => heading.focus()));
  return element("p", { className: "actions" }, ...others, discard);
}

function modelResult(job) {
  const [name] = job.outputs;
  const said = job.printed.trim().split("\n").slice(0, -1); // the last line says where the file was written
  const download = element("a", { className: "button primary", href: outputOf(job, name), download: name }, `Download ${name}`);
  const uses = [button("Forecast the cohort with it", () => forecastWith(job.key)), button("Use it for one patient", () => useModel(job.key))];
  const ready = element("p", { className: "verdict" }, `${name} is ready. Download it to keep it.`);
  return [ready, ...said.map((line) => element("p", {}, line)), actions(job, download, ...uses), ...command(job)];
}

function reportResult(job) {
  const all = { className: "button primary", href: addressOf(`jobs/${job.key}/outputs`), download: `${job.results}.zip` };
  const apart = { className: "button", href: outputOf(job, REPORT), target: "_blank" };
  const files = job.outputs.map((name) => element("a", { href: outputOf(job, name), download: name }, name));
  return [
    actions(job, element("a", all, "Download all"), element("a", apart, "Open in a new tab, to print")),
    element("p", { className: "outputs" }, ...files),
    ...command(job),
    report(job),
  ];
}

function showJob(job) {
  const views = {
    running: () => [progressOf(job)],
    cancelled: () => [element("p", { role: "status" }, "It was cancelled, and nothing was kept."), actions(job)],
    failed: () => [element("div", { role: "alert" }, ...problemWithQuestions(job.error, answer)), actions(job)],
    done: () => (job.model ? modelResult(job) : reportResult(job)),
  };
  const hadFocus = result.contains(document.activeElement);
  result.replaceChildren(...views[job.status]());
  result.dataset.status = job.status;
  if (hadFocus) heading.focus({ preventScroll: true });
}

function showHistory(jobs, chosen) {
  const hadFocus = history.contains(document.activeElement);
  const name = ({ title, data, status }, at) => `${at + 1}. ${title}: ${data}${status === "done" ? "" : ` (${status})`}`;
  history.replaceChildren(...jobs.map((job, at) => button(name(job, at), () => pick(job.key), { ariaPressed: String(job === chosen) })));
  if (hadFocus) history.querySelector("[aria-pressed=true]").focus();
}

function show({ jobs }) {
  const job = jobs.find(({ key }) => key === draft.job) ?? jobs.at(-1);
  section.hidden = !job;
  if (!job) return result.replaceChildren();
  const [state, states] = [`${job.key} ${job.status}`, `${job.key} ${jobs.map(({ key, status }) => key + status)}`];
  if (shown !== state) showJob(job);
  if (listed !== states) showHistory(jobs, job);
  [shown, listed] = [state, states];
  if (isRunning(job)) showProgress(result, job, "Working");
}

function pick(key) {
  draft.job = key;
  remember();
  show(holdings);
}

document.addEventListener("started", ({ detail: key }) => {
  pick(key);
  heading.focus({ preventScroll: true });
  heading.scrollIntoView();
});
watch(show);
