// The table in which visits are typed. It always ends in a blank row.

import { element, removeButton } from "./elements.js";

const FEWEST_ROWS = 3;
const WIDTH_OF_CELL = 38; // in pixels, at the least
const WIDTH_OF_THE_REST = 240; // the date, the state and a row's number and button

const isBlank = (row) => !Object.values(row).some((cell) => cell.trim());

export class Grid {
  // `rows` is edited in place, and `changed` is called after each edit.
  constructor(table, rows, changed) {
    Object.assign(this, { table, body: table.tBodies[0], rows, changed, columns: [] });
    this.body.addEventListener("input", ({ target }) => this.edit(target));
    this.body.addEventListener("keydown", (event) => this.move(event));
    new ResizeObserver(() => requestAnimationFrame(() => this.fit())).observe(table.parentElement);
  }

  get filled() {
    return !this.rows.every(isBlank);
  }

  showColumns(columns) {
    this.columns = columns;
    const headings = columns.map(({ name, label, hint }) => {
      const heading = element("th", { scope: "col" }, label, element("small", {}, hint));
      heading.dataset.column = name;
      return heading;
    });
    this.table.tHead.replaceChildren(element("tr", {}, element("td"), ...headings, element("td")));
    this.draw();
    this.fit();
  }

  fit() {
    const needed = WIDTH_OF_THE_REST + WIDTH_OF_CELL * (this.columns.length - 2);
    this.table.classList.toggle("cards", needed > this.table.parentElement.clientWidth);
  }

  replace(rows) {
    this.rows.splice(0, Infinity, ...rows);
    this.draw();
    this.changed();
  }

  // Over the rows from `start` down, whose other cells stay.
  paste(rows, start) {
    rows.forEach((cells, offset) => Object.assign((this.rows[start.row + offset] ??= {}), cells));
    this.replace([...this.rows]);
    this.control(start)?.focus();
  }

  draw() {
    while (this.rows.length && isBlank(this.rows.at(-1))) this.rows.pop();
    this.body.replaceChildren(...this.rows.map((row, at) => this.line(row, at)));
    this.extend();
  }

  extend() {
    while (this.rows.length < FEWEST_ROWS || !isBlank(this.rows.at(-1))) {
      this.body.append(this.line({}, this.rows.push({}) - 1));
    }
  }

  line(row, at) {
    const remove = removeButton(`row ${at + 1}`, () => {
      this.replace(this.rows.filter((_, other) => other !== at));
      this.control({ row: Math.min(at, this.rows.length - 1), column: 0 }).focus();
    });
    const cells = this.columns.map((column) => cell(column, row[column.name] ?? "", at));
    const number = element("th", { scope: "row" }, String(at + 1));
    return element("tr", { className: isBlank(row) ? "blank" : "" }, number, ...cells, element("td", {}, remove));
  }

  placeOf(control) {
    const holder = control.closest?.(".grid td[data-column]");
    return holder && { row: holder.parentElement.sectionRowIndex, column: holder.cellIndex - 1 };
  }

  control({ row, column }) {
    return this.body.rows[row]?.cells[column + 1].firstElementChild;
  }

  // Rows are numbered from 1, as they are shown.
  controlNamed(row, name) {
    const column = this.columns.findIndex((each) => each.name === name);
    return column < 0 ? undefined : this.control({ row: row - 1, column });
  }

  edit(control) {
    const { row, column } = this.placeOf(control);
    this.rows[row][this.columns[column].name] = control.value;
    this.body.rows[row].classList.toggle("blank", isBlank(this.rows[row]));
    this.extend();
    this.changed();
  }

  // Enter starts the next row. The arrows go up and down, except in a list, which needs them itself.
  move(event) {
    const place = this.placeOf(event.target);
    const step = { Enter: 1, ...(event.target.matches("input") && { ArrowDown: 1, ArrowUp: -1 }) }[event.key];
    if (!place || !step || event.isComposing) return;
    event.preventDefault();
    const next = this.control({ row: place.row + step, column: event.key === "Enter" ? 0 : place.column });
    next?.focus();
    next?.select();
  }
}

function cell({ name, label, choices }, value, at) {
  const control = choices.length ? listOf(choices, value) : element("input", { value, spellcheck: false });
  if (name === "visit_date") control.placeholder = "yyyy-mm-dd";
  else control.inputMode = "decimal";
  control.ariaLabel = `${label}, row ${at + 1}`;
  const holder = element("td", { className: label.length > 8 ? "long" : "" }, control);
  Object.assign(holder.dataset, { column: name, label });
  return holder;
}

// A pasted word that is not among the choices stays on show, for the server to read or to mark.
function listOf(choices, value) {
  const chosen = choices.find((choice) => choice.toLowerCase() === value.toLowerCase()) ?? value;
  const options = [...new Set(["", ...choices, chosen])].map((choice) => new Option(choice, choice, false, choice === chosen));
  return element("select", {}, ...options);
}
