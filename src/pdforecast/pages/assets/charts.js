// Draws each chart to fit its column, and saves it as a picture.
"use strict";

const NARROWEST_PANEL = 100;
const LEAST_SCALE = 0.9; // a chart that nearly fits is shrunk, which spares a second drawing
const ERRORS_ONLY = 1; // Vega warns of every empty layer, such as a part that a patient never had scored

function embeddedData(element) {
  return JSON.parse(element.querySelector(":scope > script").textContent);
}

// `ast` interprets Vega's expressions, since the page's security policy forbids compiling them.
function embed(element, spec) {
  const options = { mode: "vega-lite", renderer: "svg", actions: false, ast: true, logLevel: ERRORS_ONLY };
  return vegaEmbed(element, structuredClone(spec), options);
}

// New rows in a chart that is already drawn, which is several times as quick as drawing it again.
function refill(view, datasets) {
  for (const [name, rows] of Object.entries(datasets)) view.data(name, structuredClone(rows));
  return view.resize().runAsync();
}

function panelsOf(spec) {
  return spec.concat ?? spec.vconcat ?? spec.hconcat ?? [spec.spec ?? spec];
}

function columnsOf(spec) {
  return Math.min(spec.columns ?? spec.hconcat?.length ?? 1, spec.concat?.length ?? Infinity);
}

// The same chart, drawn `drawn` wide, in `room`: fewer columns if it wraps, then panels resized to fill it.
function refitted(spec, drawn, room) {
  const fitted = structuredClone(spec);
  const panels = panelsOf(fitted);
  const widthOf = (panel) => (typeof panel.width === "number" ? panel.width : spec.config.view.continuousWidth);
  const cell = drawn / columnsOf(spec);
  if (spec.columns) {
    const needed = cell - widthOf(panels[0]) + Math.max(NARROWEST_PANEL, 0.6 * widthOf(panels[0]));
    fitted.columns = Math.max(1, Math.min(spec.columns, Math.floor(room / needed)));
  }
  const change = room / columnsOf(fitted) - cell;
  for (const panel of panels) panel.width = Math.max(NARROWEST_PANEL, Math.floor(widthOf(panel) + change));
  if (room < 560) {
    fitted.config.legend.columns = 2;
    fitted.config.legend.labelLimit = room / 2 - 40;
    fitted.config.legend.layout = { top: { direction: "vertical" } };
  }
  return fitted;
}

function titled(spec, title) {
  const { config, datasets, params, ...view } = spec;
  return title ? { config, datasets, params, vconcat: [view], title } : spec;
}

class Figure {
  constructor(element) {
    this.element = element;
    this.drawing = element.querySelector(".drawing");
    this.spec = embeddedData(element);
    this.heading = JSON.parse(element.dataset.heading);
    this.pending = Promise.resolve();
    for (const button of element.querySelectorAll("[data-save]")) {
      button.addEventListener("click", () => this.save(button.dataset.save));
    }
  }

  // Drawings queue, so that a slow one never replaces a later one.
  queue(drawing) {
    this.pending = this.pending.then(drawing).catch(console.error);
  }

  draw() {
    this.queue(() => this.drawNow());
  }

  replace(datasets) {
    this.spec = { ...this.spec, datasets: { ...this.spec.datasets, ...datasets } };
    if (this.room !== undefined) this.queue(() => Promise.all(this.shown.map(({ view }) => refill(view, datasets))));
  }

  // Drawn off the page and then swapped in, so that nothing jumps. Paper always gets the full-size drawing.
  async drawNow() {
    this.room = this.element.clientWidth;
    const holders = [document.createElement("div")];
    const results = [await embed(holders[0], this.spec)];
    const drawn = Number(holders[0].querySelector("svg").getAttribute("width"));
    const fixedCells = this.spec.width?.step; // narrower cells would not hold their numbers, so it is scaled whole
    if (LEAST_SCALE * drawn > this.room && this.room > 0 && !fixedCells) {
      holders.push(document.createElement("div"));
      results.push(await embed(holders[1], refitted(this.spec, drawn, this.room)));
      holders[0].classList.add("paper");
      holders[1].classList.add("screen");
    }
    this.shown?.forEach((result) => result.finalize());
    this.shown = results;
    this.drawing.replaceChildren(...holders);
    this.element.dataset.drawn = "";
  }

  // A picture has the chart's full size whatever the screen, and carries its heading and the mark of simulated data.
  async save(kind) {
    const exporting = JSON.parse(document.getElementById("export").textContent);
    const [text, ...subtitle] = this.heading;
    const heading = text && { ...exporting.heading, text, subtitle };
    const picture = await embed(document.createElement("div"), [heading, exporting.mark].reduce(titled, this.spec));
    const link = document.createElement("a");
    link.href = await picture.view.toImageURL(kind, kind === "png" ? exporting.scale : 1);
    link.download = `${this.element.dataset.name}.${kind}`;
    link.click();
    picture.finalize();
  }
}

const figures = new Map([...document.querySelectorAll("figure.chart")].map((one) => [one, new Figure(one)]));

// The observer also reports each figure's first size, which draws it.
const resizing = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const figure = figures.get(target);
    if (figure.room === target.clientWidth) continue;
    clearTimeout(figure.timer);
    figure.timer = setTimeout(() => figure.draw(), figure.shown ? 150 : 0);
  }
});
for (const element of figures.keys()) resizing.observe(element);
