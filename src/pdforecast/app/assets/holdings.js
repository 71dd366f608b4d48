// This tab's files, models and jobs, as the server last listed them.

import { recalled } from "./draft.js";
import { ask } from "./server.js";

const POLL_MILLISECONDS = 250;
const watchers = [];
let queue = Promise.resolve();
let poll;

export let holdings = recalled.holdings;

export const isRunning = (job) => job?.status === "running";

export function watch(show) {
  watchers.push(show);
  show(holdings);
}

// Requests go one at a time, so an older listing never replaces a newer one.
export function change(method, path, body) {
  const done = queue.then(async () => {
    holdings = await ask(method, path, body);
    for (const show of watchers) show(holdings);
  });
  queue = done.catch(() => {}).then(followJobs);
  return done;
}

export const refresh = () => change("GET", "holdings");

function followJobs() {
  clearTimeout(poll);
  if ([holdings.reading, ...holdings.jobs].some(isRunning)) {
    poll = setTimeout(() => refresh().catch(console.warn), POLL_MILLISECONDS);
  }
}

followJobs();
