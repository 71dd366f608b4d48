// Searches, sorts and pages long tables. Only the rows on show are ever in the document.
"use strict";

const collator = new Intl.Collator("en", { numeric: true });

class SearchableTable {
  constructor(element) {
    Object.assign(this, embeddedData(element), { element, start: 0, query: "", chosen: null });
    this.headings = [...element.querySelectorAll("th")];
    this.order = [...this.cells[0].keys()];
    this.searchIn(this.cells);
    element.querySelector("input").addEventListener("input", (event) => this.search(event.target.value));
    this.headings.forEach((heading, column) => heading.addEventListener("click", () => this.sort(column)));
    for (const button of element.querySelectorAll("[data-turn]")) {
      button.addEventListener("click", () => this.turnTo(this.start + this.step * button.dataset.turn));
    }
    this.search("");
  }

  searchIn(columns) {
    this.text = columns[0].map((_, row) => columns.map((column) => column[row]).join("\n").toLowerCase());
  }

  search(query) {
    this.query = query;
    const words = query.toLowerCase().split(/\s+/);
    this.found = this.order.filter((row) => words.every((word) => this.text[row].includes(word)));
    const exact = this.found.findIndex((row) => query && this.cells[0][row].toLowerCase() === query.trim().toLowerCase());
    if (exact > 0) this.found.unshift(...this.found.splice(exact, 1));
    this.turnTo(0);
  }

  // Missing numbers, whose rank is 0, stay last in both directions.
  sort(column, sign = this.headings[column].ariaSort === "ascending" ? -1 : 1) {
    const [ranks, cells] = [this.ranks[column], this.cells[column]];
    this.order.sort(
      ranks
        ? (a, b) => !ranks[a] - !ranks[b] || sign * (ranks[a] - ranks[b])
        : (a, b) => sign * collator.compare(cells[a], cells[b]),
    );
    for (const heading of this.headings) heading.ariaSort = null;
    this.headings[column].ariaSort = sign > 0 ? "ascending" : "descending";
    this.search(this.query);
  }

  // Marks a row, and turns to it.
  choose(row) {
    this.chosen = row;
    const place = Math.max(0, this.found.indexOf(row));
    this.turnTo(place - (place % this.step));
  }

  turnTo(start) {
    this.start = start;
    const rows = this.found.slice(start, start + this.step);
    this.element.querySelector("tbody").replaceChildren(...rows.map((row) => this.line(row)));
    const [first, last, all] = [start + 1, start + rows.length, this.found.length].map((n) => n.toLocaleString("en"));
    this.element.querySelector("[role=status]").textContent = rows.length ? `${first} to ${last} of ${all}` : "No match";
    this.element.querySelector("[data-turn='-1']").disabled = start === 0;
    this.element.querySelector("[data-turn='1']").disabled = start + this.step >= this.found.length;
  }

  line(row) {
    const line = document.createElement("tr");
    line.dataset.row = row;
    if (this.selectable) line.tabIndex = 0;
    line.classList.toggle("chosen", row === this.chosen);
    this.cells.forEach((column, index) => {
      Object.assign(line.insertCell(), { textContent: column[row], className: this.headings[index].className });
    });
    return line;
  }
}

const tables = new Map([...document.querySelectorAll(".searchable")].map((one) => [one, new SearchableTable(one)]));

// In a notebook's frame a link to a section would load the notebook itself, so scroll instead.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const section = document.querySelector(link.getAttribute("href"));
    section.tabIndex = -1;
    section.focus({ preventScroll: true });
    section.scrollIntoView();
  });
}
