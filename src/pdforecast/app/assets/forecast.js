// The patient's forecast, drawn by the reports' own scripts: `Figure` is from charts.js and `showOutlook` from outlook.js.

import { slots } from "./elements.js";
import { ask } from "./server.js";

const vega = import("/vega.js");
const frames = new Map();

// The chart and the empty tables depend on the question alone, so they are fetched once and then refilled.
export async function frameFor({ model, horizons }, state) {
  const question = JSON.stringify([model, horizons, state]);
  if (!frames.has(question)) frames.set(question, await ask("POST", "patient/frame", { model, horizons, state }));
  await vega;
  return frames.get(question);
}

export class Forecast {
  constructor(section) {
    Object.assign(this, { section, article: section.querySelector("article"), slots: slots(section) });
  }

  set busy(busy) {
    this.section.ariaBusy = busy;
  }

  // "empty", "shown", or "withheld" with the reason: then the last forecast can be neither read nor printed.
  enter(state, reason = "") {
    this.section.dataset.state = state;
    this.section.querySelector(".withheld").textContent = reason;
    this.article.inert = state !== "shown";
  }

  async show(outlook, frame, name) {
    this.enter("shown");
    if (frame !== this.frame) this.install(frame);
    this.slots.name.textContent = name ? `Patient ${name}` : "Forecast";
    this.slots.warning.textContent = outlook.warning;
    this.slots.command.textContent = outlook.command;
    this.slots.visits.innerHTML = outlook.visits; // from the server's templates, which escape all text
    this.article.querySelector(".verdict").textContent = outlook.verdict;
    this.article.querySelector(".simulated").hidden = !outlook.simulated;
    this.article.querySelector(".chart figcaption").textContent = outlook.key.join(" ");
    document.getElementById("export").textContent = JSON.stringify(outlook.export);
    this.figure.heading = [this.slots.name.textContent, ...outlook.key];
    showOutlook(this.article, this.figure, outlook.data, 0);
    if (!this.figure.shown) this.figure.draw();
    await this.figure.pending;
  }

  install(frame) {
    if (this.figure) {
      resizing.unobserve(this.figure.element);
      figures.delete(this.figure.element);
      this.figure.shown?.forEach((result) => result.finalize());
    }
    this.frame = frame;
    this.slots.frame.innerHTML = frame.frame;
    this.slots.methods.innerHTML = frame.methods;
    const holder = this.article.querySelector(".chart");
    holder.dataset.name = "forecast";
    holder.append(document.createElement("figcaption"));
    this.figure = new Figure(holder);
    figures.set(holder, this.figure);
    resizing.observe(holder);
  }
}
