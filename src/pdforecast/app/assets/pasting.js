// Tables that are pasted or opened. The server reads one with a header, and the cells of any other go by their places.

import { Refusal, upload } from "./server.js";

const NO_VISITS = "That table needs a column of dates and one of scores. Head them like the ones here, or paste their cells in this order.";

export const isTable = (text) => /[\t\n\r;]|,.*,/.test(text.trim());

export function readFile(model, file, name = file.name) {
  return upload(`models/${model}/table`, file, name);
}

export async function readWithHeader(model, file) {
  const table = await readFile(model, file);
  if (!table.whole) throw new Refusal({ problem: NO_VISITS });
  return table;
}

// Spreadsheets copy cells with tabs between. A lone comma is a decimal mark, unless it follows a date.
export function byPlace(text, columns) {
  const room = columns.length;
  const lines = text.replace(/[\r\n]+$/, "").split(/\r\n?|\n/);
  const commas = /,.*,|\d[-/.]\d+[-/.]\d+,/.test(text) ? "," : "\t";
  const separator = ["\t", ";"].find((each) => text.includes(each)) ?? commas;
  const rows = lines.map((line) => line.split(separator).map((cell) => cell.replace(/^"(.*)"$/, "$1")));
  if (rows.some((cells) => cells.slice(room).some((cell) => cell.trim()))) {
    const problem = `Only ${room} columns fit from that cell, and these rows have more. Copy them with their header, or copy fewer.`;
    throw new Refusal({ problem });
  }
  return rows.map((cells) => Object.fromEntries(cells.slice(0, room).map((cell, at) => [columns[at].name, cell.trim()])));
}
