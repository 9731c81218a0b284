// Saving files from the page, and tables as CSV.

import { data } from "data.js";
import { element } from "text.js";

// Text that a spreadsheet would run, as in store/tables.py. Plain numbers are harmless.
const FORMULA = /^(?![-+]?[\d.]+$)'*(\s*[=+\-@]|[\t\r])/;

export function save(blob, title, suffix) {
  const words = `${data.synthetic ? "synthetic " : ""}${title}`.toLowerCase().match(/[\p{L}\p{N}]+(\.\d+)?/gu);
  const link = element("a", { href: URL.createObjectURL(blob), download: `${words.join("-").slice(0, 120)}.${suffix}` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function field(value) {
  if (typeof value === "number") return Number.isFinite(value) ? String(value) : "";
  const text = String(value ?? "");
  return `"${(FORMULA.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
}

// The byte order mark tells Excel that it is UTF-8.
export function saveCsv(rows, title) {
  const lines = rows.map((row) => `${row.map(field).join(",")}\r\n`);
  save(new Blob(["\ufeff", ...lines], { type: "text/csv" }), title, "csv");
}

// A table as it reads, except that a cell which holds one number becomes that number.
export function saveTable(table, title) {
  const valueOf = (cell) => {
    const text = cell.textContent.replaceAll("\u00a0", " ").trim();
    const isNumber = cell.tagName === "TD" && /^[+−-]?(0|[1-9]\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?$/.test(text);
    return isNumber ? Number(text.replace("−", "-").replaceAll(",", "")) : text;
  };
  saveCsv([...table.rows].map((row) => [...row.cells].map(valueOf)), title);
}

// Let each fixed table's button save it.
export function watchDownloads(within) {
  for (const block of within.querySelectorAll(".fixed")) {
    block.querySelector(".csv").onclick = () => saveTable(block.querySelector("table"), block.querySelector("caption").textContent);
  }
}
