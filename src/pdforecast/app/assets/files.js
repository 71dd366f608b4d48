// A cohort's files: dropped or chosen, copied to the server, listed and removed.

import { element, onButtons, onFiles, removeButton, wrong } from "./elements.js";
import { change, holdings, refresh, watch } from "./holdings.js";
import { forgetAnswers, read } from "./reading.js";
import { Refusal, upload } from "./server.js";

const section = document.getElementById("data");
const limits = JSON.parse(section.dataset.limits);
const [drop, sending, held, mistakes] = [".drop", ".sending", ".held", ".mistakes"].map((name) => section.querySelector(name));
let stop;
let listed;

const totalSize = (files) => files.reduce((sum, { size }) => sum + size, 0);

function spellSize(bytes) {
  return bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

// Each file under a dropped entry, with its path.
async function* filesIn(entry) {
  if (entry.isFile) return yield { file: await new Promise((...ends) => entry.file(...ends)), name: entry.fullPath };
  const reader = entry.createReader();
  for (let batch; (batch = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    for (const inner of batch) yield* filesIn(inner);
  }
}

async function dropped(items) {
  const found = [];
  for (const { entry, file } of items) {
    if (entry) for await (const each of filesIn(entry)) found.push(each);
    else found.push({ file, name: file.name });
  }
  return found;
}

// The server checks too, but only once much may have been copied.
function checkLimits(files) {
  const bytes = totalSize(files.map(({ file }) => file));
  if (!files.length) throw new Refusal({ problem: "That folder is empty." });
  if (bytes > limits.bytes || files.length > limits.files) {
    const problem = `That is ${spellSize(bytes)} in ${files.length} files, but the limit is ${limits.size} in ${limits.files}.`;
    throw new Refusal({ problem: `${problem} Choose the tables that you need, or use the command line.` });
  }
}

async function send(files) {
  checkLimits(files);
  for (const [done, { file, name }] of files.entries()) {
    sending.querySelector("span").textContent = `Copying file ${done + 1} of ${files.length}`;
    await upload("files", file, name, stop.signal);
  }
}

// Whatever changes the files, they are then read again.
async function changing(work) {
  if (!sending.hidden) return;
  stop = new AbortController();
  mistakes.replaceChildren();
  sending.querySelector("span").textContent = "";
  sending.hidden = false;
  try {
    await work();
  } catch (error) {
    if (!stop.signal.aborted) mistakes.replaceChildren(wrong(error.message));
  }
  sending.hidden = true;
  await refresh();
  if (!holdings.files.length) forgetAnswers();
  else if (!holdings.reading) read();
}

function line({ key, name, size }) {
  const remove = removeButton(name, () => changeFiles("DELETE", `files/${key}`));
  return element("li", {}, name, element("small", {}, spellSize(size)), remove);
}

// The button that was pressed is about to go, so the focus moves to one that stays.
function changeFiles(method, path) {
  section.querySelector("button").focus();
  changing(() => change(method, path));
}

watch(({ files }) => {
  if (listed === JSON.stringify(files)) return;
  listed = JSON.stringify(files);
  held.hidden = !files.length;
  section.querySelector("[data-do=example]").hidden = files.length > 0;
  held.querySelector("ul").replaceChildren(...files.map(line));
});
for (const name of ["files", "folder"]) {
  onFiles(section, name, (files) => changing(() => send(files.map((file) => ({ file, name: file.webkitRelativePath || file.name })))));
}
onButtons(section, {
  example: () => changeFiles("POST", "files/example"),
  remove: () => changeFiles("DELETE", "files"),
  stop: () => stop.abort(),
});

const view = section.closest(".view");
for (const name of ["dragover", "dragleave", "drop"]) {
  view.addEventListener(name, () => drop.classList.toggle("over", name === "dragover"));
}
view.addEventListener("drop", ({ dataTransfer }) => {
  const files = [...dataTransfer.items].filter(({ kind }) => kind === "file");
  const items = files.map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() })); // they expire with the event
  if (items.length) changing(async () => send(await dropped(items)));
});
if (holdings.files.length && !holdings.reading) read();
