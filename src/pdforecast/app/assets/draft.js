// What was typed and chosen. The server keeps it in memory for a reload, so the browser stores none of it.

import { ask, latestOnly } from "./server.js";

export const recalled = await ask("GET", "");
export const draft = { revision: 0, patient: { rows: [] }, reading: {}, choice: {}, options: {}, ...recalled.draft };

let saved = draft.revision;

async function save(options) {
  const { revision } = draft;
  await ask("PUT", "draft", draft, options).then(() => (saved = revision), console.warn);
}

const saveLatest = latestOnly(() => save());

export function remember() {
  draft.revision += 1;
  saveLatest();
}

export function fill(form, values) {
  for (const [name, value] of Object.entries(values)) if (form.elements[name]) form.elements[name].value = value;
}

// Keeps a form's named controls and `values` alike.
export function bind(form, values, changed = () => {}) {
  fill(form, values);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    if (!target.name || target.form !== form) return;
    values[target.name] = target.value;
    remember();
    changed(target.name);
  });
}

addEventListener("pagehide", () => saved !== draft.revision && save({ keepalive: true }));
