// A running job's bar, and the button that cancels it.

import { button, element } from "./elements.js";
import { change } from "./holdings.js";

export function progressOf(job) {
  const cancel = button("Cancel", () => change("POST", `jobs/${job.key}/cancel`));
  return element("div", { className: "working" }, element("progress", { ariaLabel: "Progress" }), cancel, element("span"));
}

export function showProgress(place, { progress, message, seconds }, doing) {
  const bar = place.querySelector(".working progress");
  const counting = progress && progress.done < progress.steps;
  if (counting && progress.done) Object.assign(bar, { max: progress.steps, value: progress.done });
  else bar.removeAttribute("value");
  const step = counting ? `${progress.label}: ${progress.done} of ${progress.steps}` : doing;
  place.querySelector(".working span").textContent = [step, seconds > 0 && `${seconds} s`, message].filter(Boolean).join(" · ");
}
