// Asking the server, on behalf of this tab.

const STOPPED = "The app has stopped. Start it again with “pdforecast app”, and open the address that it prints.";
const RELOAD_MILLISECONDS = 1000;

// The server's account of what went wrong: a `problem`, and perhaps `questions` that would settle it.
export class Refusal extends Error {
  constructor({ problem, questions = [] }) {
    super(problem);
    Object.assign(this, { problem, questions });
  }
}

// A duplicated tab inherits its original's key, but cannot get the lock on it, and so starts afresh.
async function claimKey() {
  const holds = (key) =>
    new Promise((answer) => {
      const holdForever = () => new Promise(() => answer(true));
      navigator.locks.request(key, { signal: AbortSignal.timeout(RELOAD_MILLISECONDS) }, holdForever).catch(() => answer(false));
    });
  if (!sessionStorage.tab || !(await holds(sessionStorage.tab))) {
    sessionStorage.tab = crypto.randomUUID();
    await holds(sessionStorage.tab);
  }
  return sessionStorage.tab;
}

const key = await claimKey();

export const addressOf = (path) => `/tabs/${key}/${path}`;

export async function request(path, options) {
  const response = await fetch(addressOf(path), options).catch((error) => {
    if (error.name === "AbortError") throw error;
  });
  const running = response !== undefined && response.status !== 403;
  document.getElementById("trouble").textContent = running ? "" : STOPPED;
  if (!running) throw new Refusal({ problem: "The app did not answer." });
  if (!response.ok) throw new Refusal(await response.json());
  return response;
}

export async function ask(method, path, body, options = {}) {
  return (await request(path, { method, body: body && JSON.stringify(body), ...options })).json();
}

export async function upload(path, file, name = file.name, signal = undefined) {
  await file.slice(0, 1).arrayBuffer().catch(() => {
    throw new Refusal({ problem: `${name} cannot be opened. Close it in any other program, and choose it again.` });
  });
  const headers = { "X-File-Name": encodeURIComponent(name) };
  return (await request(path, { method: "POST", body: file, headers, signal })).json();
}

// Runs `work` now or, if it is running, once more afterwards. It is told how to see that it has been overtaken.
export function latestOnly(work) {
  let wanted = 0;
  let running = null;
  async function catchUp() {
    for (let done = 0; done !== wanted; ) {
      const turn = (done = wanted);
      await work(() => turn !== wanted);
    }
  }
  return () => {
    wanted += 1;
    return (running ??= catchUp().finally(() => (running = null)));
  };
}
